/* Whether an ELF file has probes. It reads little, since every file that a command maps is asked.
 */
#ifndef SOURCES_CALLS_INSTRUMENTED_H
#define SOURCES_CALLS_INSTRUMENTED_H

#include "recording/catalog.h"

/* Also gives its build id. False for what cannot be read, or is no ELF file. */
bool instrumented_file(const char *path, struct build_id *build_id);

#endif
