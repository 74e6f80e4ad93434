/* The whole probe for an enclave. It needs no library, and defines only sonde_ names and hooks. */
#if defined(__thumb__) && !defined(__thumb2__) && !defined(__clang__)
#pragma GCC optimize("no-jump-tables") /* they would call libgcc */
#endif

/* Unoptimised, it would take most of the 2 KiB stack of an OP-TEE application. */
#if !defined(__OPTIMIZE__) && !defined(__clang__)
#pragma GCC optimize("O1")
#endif

/* The probe is C11, whatever style the build around it enforces. */
#pragma GCC diagnostic ignored "-Wdeclaration-after-statement"

#include "../core/whole.c"

#include "banked_stacks.c"
#include "enclave.c"
#include "identity.c"
#include "outbox.c"
#include "switching.c"
#include "table.c"
