/*
 * clang's exit hooks are calls, and would turn each tail call into a call that returns. So on
 * x86-64 `sonde cc` has it leave XRay's sleds at the exits instead, and fills those after the link.
 */
#ifndef INSTRUMENT_XRAY_EXITS_H
#define INSTRUMENT_XRAY_EXITS_H

#include "base/error.h"

/* Makes every exit of a function that calls __fentry__ call __return__, as gcc's would. */
bool xray_exits_fill(const char *path, struct error *error);

#endif
