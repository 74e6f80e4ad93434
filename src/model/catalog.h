/*
 * What the ids in a recording's events name.
 *
 * Tables only grow, and an id is an index. The functions here take the lock; whoever reads the
 * tables while a live source has threads at work takes it too.
 */
#ifndef MODEL_CATALOG_H
#define MODEL_CATALOG_H

#include "base/map.h"
#include "base/vector.h"
#include "model/track.h"

#include <pthread.h>

#define NO_MODULE UINT32_MAX
#define NO_THREAD UINT32_MAX
#define NO_TRACK UINT32_MAX
#define BUILD_ID_LONGEST 32

/* A fuzzer's build has fewer, so that a short input reaches the limits, and quickly. */
#ifndef CATALOG_ID_BITS
#define CATALOG_ID_BITS 22
#endif
#define MOST_FUNCTIONS (1U << CATALOG_ID_BITS)
#define MOST_THREADS (1U << CATALOG_ID_BITS)
#define MOST_TRACKS MOST_THREADS
#define MOST_MODULES (MOST_FUNCTIONS / 4)
#define MOST_TRACK_TYPES 32

struct build_id {
    size_t size; /* 0 if there is none */
    uint8_t bytes[BUILD_ID_LONGEST];
};

struct module {
    char *path;
    struct build_id build_id;
};

struct function {
    char *name;       /* demangled; null if unknown */
    uint32_t module;  /* or NO_MODULE */
    uint64_t address; /* as linked; 0 if it has none */
    char *file;       /* or null */
    uint32_t line;
    bool is_inferred;    /* its extent was guessed from the next label */
    bool is_inlined;     /* it has no address, so a sample's offset in it is the address itself */
    bool is_counted;     /* from some moment on, its calls are on tracks of counts, and not timed */
    bool lacks_calls;    /* a filter could not tell which of its calls to keep */
    bool is_placeholder; /* in a call path, it stands for any frames or none; it has no row */
};

/*
 * What lay at an address in a recording's raw bytes, so that decoding them needs no binary. Where
 * code was inlined, an address has several sites in a row, outermost first.
 */
struct site {
    uint64_t address;
    uint32_t function;
};

/* The function that stands for the frames that a sampled stack lacks. */
#define STACK_TRUNCATED "[truncated]"

static inline bool function_is_truncation(const struct function *function)
{
    return function->name && strcmp(function->name, STACK_TRUNCATED) == 0;
}

struct thread {
    uint64_t pid;
    uint64_t tid;
    char *name;     /* or null */
    unsigned kinds; /* of its tracks, a TRACK_BIT each */
    uint32_t file;  /* where files are merged: the index of its own, or of its first period */
};

/* These numbers are stored in recordings. */
enum phase_stack {
    PHASE_STACK_UNKNOWN,
    PHASE_STACK_EXACT,
    PHASE_STACK_AT_LEAST,
};

struct phase {
    char *name;
    uint64_t pid;
    uint64_t start;
    uint64_t end;
    uint64_t cycles; /* its length by the processor's own counter; 0 if unknown */
    uint64_t stack;  /* how many bytes deeper the stack got than it was at the start */
    enum phase_stack stack_is;
};

struct catalog {
    pthread_mutex_t lock;

    VECTOR(struct track_type *) types;
    VECTOR(struct track) tracks;
    VECTOR(struct module) modules;
    VECTOR(struct function) functions;
    VECTOR(struct site) sites;
    VECTOR(struct thread) threads;
    VECTOR(struct phase) phases;
    struct map threads_by_tid; /* 1 + the latest, where several sources may meet it */

    /* For writers, which store only what has changed. */
    id_list track_changes; /* to a track, or to its thread */
    id_list function_changes;

    /* Ids that are free to be used again; see catalog_reuse.h. */
    id_list retired_modules;
    id_list retired_functions;
    id_list retired_threads;
    id_list retired_tracks;
};

/* Puts an entry in a table, at a retired id if there is one, and returns its id. */
#define catalog_place(table, retired, entry)                                                      \
    ({                                                                                            \
        size_t placed = (retired)->count ? (retired)->items[--(retired)->count] : (table)->count; \
        *vector_reach(table, placed) = (entry);                                                   \
        placed;                                                                                   \
    })

/* A catalog is always part of a struct recording, which these make and free whole. */
struct catalog *catalog_create(void);
void catalog_free(struct catalog *catalog);

/* These copy their texts. A type stays where it is for as long as the catalog lasts. */
struct track_type *catalog_add_type(struct catalog *catalog, struct track_type type);
uint32_t catalog_add_module(struct catalog *catalog, const struct module *module);
uint32_t catalog_add_function(struct catalog *catalog, const struct function *function);
uint32_t catalog_add_thread(struct catalog *catalog, const struct thread *thread);
void catalog_add_phase(struct catalog *catalog, const struct phase *phase);
void catalog_add_site(struct catalog *catalog, const struct site *site);

/*
 * With a thread, that is added for the track, unless another source has just added it for a track
 * of another kind. With none, the track names its own.
 */
uint32_t catalog_add_track(struct catalog *catalog, struct track track,
                           const struct thread *thread);

/*
 * The id here of a thread of another pass over the same files, or NO_THREAD. The two can differ,
 * because merging numbers the threads in the order in which their events arrive.
 */
uint32_t catalog_find_thread(const struct catalog *catalog, const struct catalog *other,
                             uint32_t id);

size_t catalog_count_counted(const struct catalog *catalog);
void catalog_mark_counted(struct catalog *catalog, uint32_t function);

/* For one that stood for an address. It then has none. */
void catalog_name_function(struct catalog *catalog, uint32_t function, const char *name,
                           uint32_t module);

void catalog_name_thread(struct catalog *catalog, uint32_t track, const char *name);
void catalog_set_track_type(struct catalog *catalog, uint32_t track, struct track_type *type);
void catalog_set_probe_cost(struct catalog *catalog, uint32_t track, uint32_t cost);

/* For readers of files, where entries may be missing: those of lower ids become unknown ones. */
struct track_type *catalog_reach_type(struct catalog *catalog, uint32_t id);
void catalog_set_type(struct catalog *catalog, uint32_t id, struct track_type type);
void catalog_reach_track(struct catalog *catalog, uint32_t id);
void catalog_set_track(struct catalog *catalog, uint32_t id, struct track track);

/* The first of this kind, one that is left out only if all are; or null. */
struct track_type *catalog_find_type(const struct catalog *catalog, enum track_kind kind);

/* The first of this type, or NO_TRACK. */
uint32_t catalog_find_track(const struct catalog *catalog, const struct track_type *type);

static inline struct track_type *catalog_type_of(const struct catalog *catalog, uint32_t track)
{
    return catalog->tracks.items[track].type;
}

static inline const struct thread *catalog_thread_of(const struct catalog *catalog, uint32_t track)
{
    return &catalog->threads.items[catalog->tracks.items[track].thread];
}

/* For where two entries turn out to be one function. */
static inline void function_add_call_flags(struct function *function, const struct function *other)
{
    function->is_counted |= other->is_counted;
    function->lacks_calls |= other->lacks_calls;
}

/* A function's name, or else its address, spelt out in `spare`. */
struct spare_name {
    char text[32];
};
const char *catalog_function_name(const struct catalog *catalog, uint32_t function,
                                  struct spare_name *spare);

/* "thread 12 (name)" or "process 12 (name)", for the caller to free. */
char *catalog_thread_label(const struct catalog *catalog, uint32_t thread, bool as_process);

bool catalog_is_syscall(const struct catalog *catalog, uint32_t function);

/* The file name of a function's module, or null. */
const char *catalog_module_name(const struct catalog *catalog, uint32_t function);

static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

/* In hexadecimal; empty if there is none. Returned by value, like a struct figure. */
struct build_id_hex {
    char text[2 * BUILD_ID_LONGEST + 1];
};
struct build_id_hex build_id_hex(const struct build_id *id);

#endif
