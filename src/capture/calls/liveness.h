/*
 * Has the kernel set FUTEX_OWNER_DIED in a shared word when this process dies, however it dies.
 * A probe thus learns of it by reading memory, from any namespace and with no system call.
 */
#ifndef CAPTURE_CALLS_LIVENESS_H
#define CAPTURE_CALLS_LIVENESS_H

#include <stdint.h>

struct liveness;

/* Returns null if no thread can be started. */
struct liveness *liveness_hold(uint32_t *word);

/* Sets the bit too. The word must still be mapped. */
void liveness_release(struct liveness *liveness);

#endif
