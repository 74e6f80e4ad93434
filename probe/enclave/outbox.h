/* A region in private memory, and the copying of it out as pieces. It does the recorder's part. */
#ifndef SONDE_ENCLAVE_OUTBOX_H
#define SONDE_ENCLAVE_OUTBOX_H

#include "../core/probe.h"

struct sonde_outbox {
    struct sonde_probe *probe; /* null if there is none */
    sonde_flag lock;
    uint32_t pieces;
    bool is_level; /* the last piece said so */
    uintptr_t unreported;
};

/* Lays an empty region out in the buffer, for sonde_probe_attach(). */
SONDE_INTERNAL void sonde_outbox_start(struct sonde_outbox *outbox, struct sonde_probe *probe,
                                       void *buffer, size_t size);

/* Returns the bytes written. */
SONDE_INTERNAL size_t sonde_outbox_copy(struct sonde_outbox *outbox, void *destination,
                                        size_t room);

#endif
