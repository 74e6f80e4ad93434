/*
 * This process's view of the region. The file has room for thousands of threads, but all that is
 * mapped counts against the program's limits, so it maps the usual blocks, and more when it must.
 */
#ifndef SONDE_LINUX_MAPPING_H
#define SONDE_LINUX_MAPPING_H

#include "../core/probe.h"

struct sonde_mapping_plan {
    int descriptor;
    size_t file_size;
    volatile struct sonde_region *header; /* mapped by itself */
    size_t page_size;
    size_t budget; /* the most bytes of blocks to map at first */
    bool may_lock; /* the program may call mlockall() */
    bool is_filtered;
};

/* Maps the region, and attaches the probe to it. */
SONDE_INTERNAL bool sonde_mapping_attach(struct sonde_probe *probe, const struct sonde_port *port,
                                         const struct sonde_mapping_plan *plan);

/* The port's block_at(). */
SONDE_INTERNAL void *sonde_mapping_block_at(size_t index);

enum sonde_room {
    SONDE_ROOM_ENOUGH,  /* or the recorder has no more to offer yet */
    SONDE_ROOM_CRAMPED, /* threads hold half of the blocks in reach */
    SONDE_ROOM_NONE,    /* they hold all */
};

SONDE_INTERNAL enum sonde_room sonde_mapping_room(void);

/* One thread at a time may grow the mapping: the one for which this returned true. */
SONDE_INTERNAL bool sonde_mapping_lock(void);
SONDE_INTERNAL void sonde_mapping_unlock(void);

/* Makes system calls. Once it has failed, sonde_mapping_may_grow() is false. */
SONDE_INTERNAL void sonde_mapping_grow(void);
SONDE_INTERNAL bool sonde_mapping_may_grow(void);

SONDE_INTERNAL void sonde_mapping_after_fork(void);

#endif
