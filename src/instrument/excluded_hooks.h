/* Takes the hook calls out of a linked file's excluded functions. */
#ifndef INSTRUMENT_EXCLUDED_HOOKS_H
#define INSTRUMENT_EXCLUDED_HOOKS_H

#include "base/error.h"

/* Only where that is certain to be right. The recorder leaves out whatever events remain. */
bool excluded_hooks_remove(const char *path, struct error *error);

#endif
