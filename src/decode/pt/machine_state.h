/*
 * Which thread ran on each processor, and what code it had, at any time. It is built before
 * decoding begins, so that any number of threads can then ask about any moment.
 */
#ifndef DECODE_PT_MACHINE_STATE_H
#define DECODE_PT_MACHINE_STATE_H

#include "decode/perf/sideband.h"
#include "decode/pt/clock.h"

#define PT_KERNEL_SPACE 0
#define PT_COMMON_SPACE 1 /* of threads that nothing is known of */

/* A process's code, for as long as mappings were only added. */
struct pt_space {
    struct address_space space;
    bool *is_open; /* by mapping; atomic */
};

/* From this time on: a space, in a process's history, or a thread, in a processor's. */
struct pt_change {
    uint64_t time;
    uint32_t index;

    /*
     * Of a thread: when the one before it left the processor, or 0 if no record says. The kernel
     * switches stacks, and stops and starts a task's tracing, between this and `time`.
     */
    uint64_t vacated;
};

typedef VECTOR(struct pt_change) pt_history;

struct pt_thread {
    uint32_t pid;
    uint32_t tid;
    uint32_t process; /* an index in `processes` */
    char *name;       /* its last; or null */
};

/* Code that no file holds: the kernel's, as it had patched itself. */
struct pt_saved_code {
    uint64_t address;
    byte_buffer bytes;
};

struct pt_machine {
    struct image_cache *images;
    const struct pt_timing *timing;
    struct perf_header header;

    /* Held while the image cache is used, once decoding has begun. */
    pthread_mutex_t lock;

    /* It has a catalog of its own, because files are opened in no fixed order. */
    struct sideband sideband;
    struct symbolizer *symbolizer; /* of the trace's catalog, once decoding has begun */

    VECTOR(struct pt_space) spaces;
    VECTOR(pt_history) processes;
    VECTOR(pt_history) processors;
    VECTOR(struct pt_thread) threads;
    VECTOR(struct pt_saved_code) saved_code;
    struct map process_indexes; /* each of these four holds 1 + an index */
    struct map processor_indexes;
    struct map thread_indexes;
    struct map page_tables; /* threads, by CR3 */
    struct map departures;  /* by processor: when its last thread left, while none has followed */
    uint64_t latest_time;   /* of any record */
    uint32_t usual_thread;  /* 1 + the one to assume if nothing says; or 0 */
    bool is_kernel_open;    /* atomic */
};

/* What lies at an address. */
struct pt_site {
    const struct mapped_file *file; /* or null */
    uint64_t linked;
    struct bytes code; /* empty if it cannot be had */
};

void pt_machine_start(struct pt_machine *machine, struct image_cache *images,
                      const struct pt_timing *timing);
void pt_machine_free(struct pt_machine *machine);

/* Whether pt_machine_take() has a use for records of this type. */
bool pt_machine_wants(uint32_t type);

/* Takes any of the kernel's records, in order of time, once the timing is complete. */
void pt_machine_take(struct pt_machine *machine, const struct perf_record *record);

/*
 * For sources that have no such records; in order of `time`, which is in ticks. Returns whether
 * another file's code began at the same address.
 */
bool pt_machine_map(struct pt_machine *machine, uint32_t pid, const char *path,
                    struct mapping mapping, uint64_t time);

/*
 * Maps each --elf file where it was linked, plus its bias, for threads that have no mappings. Two
 * that overlap are both left out, with a warning.
 */
void pt_machine_map_given(struct pt_machine *machine, struct diagnostics *diagnostics);

/* Adds the thread if it is new, and returns its index. */
uint32_t pt_machine_thread(struct pt_machine *machine, uint32_t pid, uint32_t tid);

/* Ends the building. What follows may be called by several threads at once. */
void pt_machine_seal(struct pt_machine *machine);

/* What a thread can be doing at a moment when it must be told from others by the time alone. */
enum pt_moment {
    PT_RUNS_IN_KERNEL,
    PT_WAKES_IN_KERNEL, /* tracing goes on there */
    PT_RUNS_USER_CODE,
    PT_SWITCHES, /* it is entering __switch_to, and the thread that is wanted is the new one */
};

/* The change in a processor's history, which is not empty, that says which thread is running. */
size_t pt_history_find_thread(const pt_history *history, uint64_t time, enum pt_moment moment);

uint32_t pt_machine_space_of(const struct pt_machine *machine, uint32_t thread, uint64_t time);
struct pt_site pt_machine_locate(struct pt_machine *machine, uint32_t space, uint64_t address);

static inline bool pt_is_kernel_address(uint64_t address)
{
    return address >> 63;
}

/* Page-table isolation gives a process two tables, which differ in bit 12; below it is the PCID. */
static inline uint64_t pt_page_table_key(uint64_t cr3)
{
    return cr3 >> 13;
}

#endif
