/* For the preloaded library: the modules that import the hooks of -finstrument-functions. */
#ifndef SONDE_LINUX_IMPORTERS_H
#define SONDE_LINUX_IMPORTERS_H

#include "../core/shared.h"

/*
 * Attaches if there are any, and adds them, now that the loader's system calls are still allowed.
 * It also sees that they call the right hooks: ours, even if RTLD_DEEPBIND found the C library's
 * empty ones first; but the program's own, if a library of its has some. Modules with sleds are
 * added too, since a constructor that runs before their own may call them.
 */
SONDE_INTERNAL void sonde_importers_adopt(void);

/* What dlsym() finds with RTLD_NEXT. */
SONDE_INTERNAL void *sonde_importers_find_next(const char *name);

#endif
