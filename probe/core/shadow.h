/*
 * What happened to a thread's stack while its events went unrecorded: how far it unwound, and
 * which frames it entered and has not left. Replaying that makes the recorder's stack right again.
 */
#ifndef SONDE_CORE_SHADOW_H
#define SONDE_CORE_SHADOW_H

#include "block.h"

struct sonde_frame {
    uintptr_t address;
    uintptr_t position;
    unsigned kind;
};

/* A full shadow borrows room for the first of these, and then for the second. */
#define SONDE_FEW_BORROWED_FRAMES 512
#define SONDE_BORROWED_FRAMES 32768

struct sonde_shadow {
    struct sonde_frame *frames; /* the port's memory; frames that find no room stay unknown */
    size_t capacity;
    size_t depth;
    struct sonde_frame highest_leave; /* position 0: none */
};

SONDE_INTERNAL void sonde_shadow_track(struct sonde_shadow *shadow, const struct sonde_port *port,
                                       unsigned kind, uintptr_t address, uintptr_t position);

/* Writes CATCH_UP records and empties the shadow. With no room it keeps all and returns false. */
SONDE_INTERNAL bool sonde_shadow_replay(struct sonde_shadow *shadow, struct sonde_writer *writer,
                                        uint64_t time);

#endif
