/* The traced processes, as their notices describe them: clocks, pauses, and what codes mean. */
#ifndef DECODE_CALLS_PROCESSES_H
#define DECODE_CALLS_PROCESSES_H

#include "base/map.h"
#include "base/string_map.h"
#include "core/layout.h"
#include "decode/calls/timebase.h"
#include "symbols/exclusion.h"
#include "symbols/load_bias.h"
#include "symbols/signatures/signature.h"

#define FUNCTION_EXCLUDED UINT32_MAX

/* Functions start 16 bytes apart, so 512 KiB of code fit without a collision. */
#define SITE_CACHE_SIZE (1U << 15)
#define SITE_CACHE_SHIFT 4

struct code_range {
    uint64_t code;
    uint64_t size;
    uint64_t address;
    uint32_t module;
    uint64_t key; /* the module's, in the site table */
};

struct patched_function {
    uint32_t module;
    uint64_t address;
    const struct signature *signature; /* null unless its values are recorded */
};

struct pause_switch {
    uint64_t time;
    bool pauses;
};

struct process {
    uint64_t key;
    uint64_t pid;
    uint64_t pid_namespace;
    bool is_ours;  /* its ids mean here what they mean to it */
    int outer_pid; /* its id here, or 0 if that is unknown */
    bool is_forked;
    bool is_patched; /* its codes are those of `patched` */

    struct timebase timebase;
    bool shares_clock; /* its times can be compared with the recorder's */
    uint32_t costs[2]; /* of an exact event and of a loose one */
    VECTOR(struct pause_switch) switches;

    bool uses_counter;

    VECTOR(struct code_range) ranges;
    bool is_anchored; /* its addresses are as loaded, and lie in this: */
    struct load_bias loaded;
    uint64_t *sites; /* a cache of code << 32 | function, shared by the packers with no lock */

    size_t thread_count;
    uint64_t exit_time; /* 0 unless it called exit() */
    uint64_t last_seen; /* alive */
    bool is_dead;
    uint64_t found_dead;
};

/* What only a recorder knows, since it runs beside the processes. A file is read without one. */
struct process_observer {
    uint64_t pid_namespace; /* its own; 0 if that is unknown */

    uint64_t (*now)(struct process_observer *observer);

    /* How to convert the process's ticks, if it reads one of the recorder's clocks; or null. */
    const struct timebase *(*find_timebase)(struct process_observer *observer,
                                            const struct sonde_process_notice *notice);

    /* May replace a path, as the process sees it, with one that leads there from here. */
    void (*resolve_path)(struct process_observer *observer, const struct process *process,
                         char **path);

    void (*note_module)(struct process_observer *observer, const struct process *process,
                        const struct module *module);

    /* The process may not change its own code, and waits while this does. */
    void (*switch_on_sleds)(struct process_observer *observer, const struct process *process,
                            uint64_t note_address);

    /* For a patched process: its id here, or 0; and that it waits for its new libraries' patches.
     */
    int (*find_process)(struct process_observer *observer, const struct process *process);
    void (*note_loading)(struct process_observer *observer, const struct process *process,
                         uint64_t thread);

    /* Calls were made while the software clock read `time`. Returns how long it stalled there. */
    uint64_t (*note_calls_at)(struct process_observer *observer, uint64_t time);

    void (*note_start)(struct process_observer *observer, const struct process *process,
                       bool is_paused);
    void (*note_switch)(struct process_observer *observer, const struct process *process,
                        bool pauses, uint64_t time);
};

/* Set the first seven members, which must outlive it, and leave the rest zero. */
struct processes {
    struct catalog *catalog;
    struct image_cache *images;
    struct symbolizer *symbolizer;
    const struct exclusions *exclusions; /* besides each module's own */
    struct process_observer *observer;   /* null when reading a file */
    uint64_t offline_start;              /* then, the time at which a process starts */
    uint64_t last_enclave;               /* enclaves have no ids, and are numbered on from this */

    struct track_type *type;
    struct string_map modules; /* from what a notice says to 1 + the catalog's latest id for it */
    VECTOR(struct process *) all;
    struct map by_key;
    uint64_t ever_announced;
    uint64_t exits;
    bool uses_counter; /* some process has */
    bool has_enclave;
    VECTOR(struct patched_function) patched; /* by its number, in every process */

    pthread_mutex_t naming_lock;
    id_list stubbed;          /* modules whose stubs have been named */
    VECTOR(uint8_t) verdicts; /* by function: whether it is excluded, once that is known */
};

void processes_start(struct processes *processes);
void processes_free(struct processes *processes);

struct process *processes_find(const struct processes *processes, uint64_t key);

/* Takes a private copy of a notice, `size` bytes long. Returns false if it makes no sense. */
bool processes_take_notice(struct processes *processes, const struct sonde_notice *notice,
                           size_t size);

/* Gives a function that is to be patched its code. Returns 0 if there are too many. */
uint32_t processes_add_patched(struct processes *processes, uint32_t module, uint64_t address,
                               const struct signature *signature);

/* Of the function whose enter or leave has this code; or null. */
const struct signature *processes_signature(const struct processes *processes,
                                            const struct process *process, uint64_t code);

/* The recorder pauses or resumes them all. */
void processes_switch(struct processes *processes, bool pauses, uint64_t time);

/* Forgets those with no threads left that were found dead before the last scan began. */
void processes_prune(struct processes *processes, uint64_t scan_start);

/* Whether a probe of this process can have written this code. */
bool process_has_code(const struct process *process, uint64_t code);

/* Its key in the site table; or 0 if it lies in no module. */
uint64_t process_site_key(const struct process *process, uint64_t code);

/* The function that a code names, or FUNCTION_EXCLUDED. Safe from several threads. */
uint32_t processes_resolve(struct processes *processes, struct process *process, uint64_t code);

static inline uint64_t *process_site(const struct process *process, uint64_t code)
{
    return &process->sites[code >> SITE_CACHE_SHIFT & (SITE_CACHE_SIZE - 1)];
}

#endif
