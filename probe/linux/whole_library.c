/* Everything that a library links, as one file: for targets that have no prebuilt archive. */
#include <sonde/probe.h>

#include "../hooks/early.c"
#include "../hooks/generic.c"
#include "../hooks/module.c"
#include "../hooks/note.c"
#include "../hooks/sleds.c"
#include "dynamic.c"
#include "guard.c"
#include "system.c"
#include "wrap_signal_stack.c"

#ifdef __GLIBC__
#include "wrap_context.c"
#endif
