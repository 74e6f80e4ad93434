/* Everything that an executable links, as one file: for targets that have no prebuilt archive. */
#include "../core/whole.c"

#include "linked.c"
#include "modules.c"
#include "process.c"
#include "runtime.c"
#include "threads.c"

#include "whole_library.c"
