/* `sonde record --background`: the process that the user started returns once it is recording. */
#ifndef CLI_BACKGROUND_H
#define CLI_BACKGROUND_H

#include "base/error.h"

/*
 * Returns only in the child, unless it fails. The parent exits with 0 at background_ready(), or
 * with the child's status if that ends first. Until then, messages go where they did.
 *
 * Whoever reads a pipe waits until all its writers have gone. So if standard output or error is
 * one, the child and its command write to RECORDING.log instead.
 */
bool background_enter(const char *recording, struct error *error);
void background_ready(void);

#endif
