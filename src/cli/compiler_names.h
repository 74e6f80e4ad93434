/* sonde under a name such as sonde-gcc, for build systems that take a compiler as one word. */
#ifndef CLI_COMPILER_NAMES_H
#define CLI_COMPILER_NAMES_H

#include "base/options.h"

/* Those of `sonde cc`. Under these names, `--NAME` is written `--sonde-NAME`. */
extern const struct option_spec cc_options[];

/* The tool that a program of this name stands for, such as "gcc-12" for sonde-gcc-12; or null. */
const char *compiler_name_of(const char *program);

/* Runs that tool: a compiler through `sonde cc`, and gcc's archiver as it is. Returns the exit
 * code. */
int compiler_name_run(const char *tool, char **arguments);

#endif
