/* Keeps a catalog in step with a tracer: the calls' names, the tracer's cost, and its losses. */
#ifndef CAPTURE_SYSCALLS_SYSCALL_CATALOG_H
#define CAPTURE_SYSCALLS_SYSCALL_CATALOG_H

#include "base/string_map.h"
#include "capture/syscalls/bpf_tracer.h"
#include "model/batcher.h"

struct syscall_catalog {
    struct bpf_tracer *tracer;
    struct catalog *catalog;
    struct track_type *type;
    struct batcher *output;
    bool keeps_events;
    uint32_t module;

    struct map by_call; /* to 1 + a function */
    struct string_map by_name;
};

/* Opens the tracer. Free it either way. */
bool syscall_catalog_start(struct syscall_catalog *names, struct catalog *catalog,
                           const struct tracer_settings *settings, uint64_t ring_size,
                           struct error *error);
void syscall_catalog_free(struct syscall_catalog *names);

/* 32-bit and 64-bit calls of one name are one function. */
uint32_t syscall_catalog_function(struct syscall_catalog *names, uint32_t call);

/* A track whose probe is the tracer. */
uint32_t syscall_catalog_add_track(struct syscall_catalog *names, uint32_t pid, uint32_t tid,
                                   const char *name);

void syscall_catalog_note_losses(struct syscall_catalog *names);

#endif
