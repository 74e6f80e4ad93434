/* An OpenOCD of our own. It ends when sonde does, however that happens. */
#ifndef CAPTURE_OPENOCD_OPENOCD_SERVER_H
#define CAPTURE_OPENOCD_OPENOCD_SERVER_H

#include "base/vector.h"

#include <sys/types.h>

/* All zero is one that is not running. */
struct openocd_server {
    pid_t pid;
    int log;           /* a file with what it has printed */
    uint64_t log_read; /* up to here */
};

/* `words` is its command line. */
bool openocd_server_start(struct openocd_server *server, const text_list *words,
                          struct error *error);

bool openocd_server_is_running(struct openocd_server *server);

/* The errors that it has printed since the last call, for the caller to free; or null. */
char *openocd_server_complaints(struct openocd_server *server);

/* Asks it to end, insists, and waits. */
void openocd_server_stop(struct openocd_server *server);

#endif
