/* Whether an ELF file has probes. It reads little, since every file that a command maps is asked.
 */
#ifndef CAPTURE_CALLS_INSTRUMENTED_H
#define CAPTURE_CALLS_INSTRUMENTED_H

#include "model/catalog.h"

/* Also gives its build id. False for what cannot be read, or is no ELF file. */
bool instrumented_file(const char *path, struct build_id *build_id);

#endif
