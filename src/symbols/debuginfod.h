/*
 * Files by build id, from the servers in DEBUGINFOD_URLS, through elfutils' client and its cache.
 * That library brings a dozen others with it, so it is loaded only when a file is wanted.
 */
#ifndef SYMBOLS_DEBUGINFOD_H
#define SYMBOLS_DEBUGINFOD_H

#include "model/catalog.h"

enum debuginfod_kind {
    DEBUGINFOD_DEBUG_FILE,
    DEBUGINFOD_BINARY
};

/*
 * The path of a copy in the cache, for the caller to check and to free. Null if no server is named,
 * none has it, or the client is missing. It waits for the network.
 */
char *debuginfod_fetch(enum debuginfod_kind kind, const struct build_id *id);

/* Whether servers are named, but this program cannot ask them. */
bool debuginfod_lacks_client(void);

#endif
