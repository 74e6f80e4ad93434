/* Everything that an executable links, as one file: for targets that have no prebuilt archive. */
#include "../core/whole.c"

#include "filters.c"
#include "libc.c"
#include "linked.c"
#include "mapping.c"
#include "modules.c"
#include "paths.c"
#include "process.c"
#include "runtime.c"
#include "spares.c"
#include "stubs.c"
#include "threads.c"
#include "trials.c"
#include "waiting.c"
#include "wrap_filters.c"

#include "whole_library.c"
