/*
 * Names code that a process made itself, from its jitdump or its perf map. A live process is still
 * writing those, so an address that they lack gets a function that is named when the process ends.
 */
#ifndef DECODE_PERF_SIDEBAND_JIT_H
#define DECODE_PERF_SIDEBAND_JIT_H

#include "decode/perf/sideband.h"

/* Whether a mapping of this name is memory with no file behind it. */
bool sideband_jit_is_anonymous(const char *path);

/* Hears of each of a process's mappings. */
void sideband_jit_note_mapping(struct sideband *sideband, const struct task *task,
                               const char *path);

/* The child starts with the code that its parent has at that time. */
void sideband_jit_inherit(const struct task *child, const struct task *parent, uint64_t time);

/* Sets the function and the offset, as of the sideband's time. False leaves it as it was. */
bool sideband_jit_name(struct sideband *sideband, struct jit_process *process,
                       const struct mapped_file *file, struct named_address *named);

/* For a process, which may be null, that ends or runs another program: names what it can. */
void sideband_jit_settle(struct sideband *sideband, struct jit_process *process);

/* Settles every process, and warns if names are in doubt. */
void sideband_jit_finish(struct sideband *sideband);

void sideband_jit_release(struct jit_process *process);

#endif
