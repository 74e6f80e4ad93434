/* The whole probe for an enclave. It needs no library, and defines only sonde_ names and hooks. */
#if defined(__thumb__) && !defined(__thumb2__) && !defined(__clang__)
#pragma GCC optimize("no-jump-tables") /* they would call libgcc */
#endif

#include "../core/whole.c"

#include "banked_stacks.c"
#include "enclave.c"
#include "outbox.c"
#include "table.c"
