/* Gets the plugin into the QEMU that a command runs. */
#ifndef CAPTURE_QEMU_LAUNCH_H
#define CAPTURE_QEMU_LAUNCH_H

#include "base/vector.h"

#define QEMU_PLUGIN_VARIABLE "SONDE_QEMU_PLUGIN"
#define QEMU_PLUGIN_PLACEHOLDER "{plugin}"

/* The word of a command that is QEMU; or null, as when a script runs it. */
char *const *qemu_launch_find(char *const *command);

/* Whether that word names an emulator of whole systems. */
bool qemu_launch_is_system(const char *program);

/*
 * Makes the command to run instead, which ends with null. If nothing in it can take the plugin's
 * option, that goes in the environment.
 */
text_list qemu_launch_prepare(char *const *command, const char *plugin, const char *region,
                              text_list *environment);

#endif
