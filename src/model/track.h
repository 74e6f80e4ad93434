/*
 * A track is one sequence of events, of one kind, from one thread or processor. What its events
 * mean follows from its type, which it shares with the same source's tracks of other threads.
 */
#ifndef MODEL_TRACK_H
#define MODEL_TRACK_H

#include "model/unit.h"

#include <stdbool.h>
#include <stdint.h>

/* These numbers, and the next, are stored in recordings. */
enum track_kind {
    TRACK_CALLS,        /* enters and leaves; the time between them is the top function's */
    TRACK_SAMPLES,      /* stacks and their samples; time passing is charged to nobody */
    TRACK_SYSCALLS,     /* calls that have results, and make no calls themselves */
    TRACK_STATES,       /* running, ready or blocked; see event.h */
    TRACK_INTERRUPTS,   /* the entries and exits of exception handlers */
    TRACK_INSTRUCTIONS, /* calls, from a trace that can also give every instruction */
    TRACK_COUNTS,       /* a push, a summary and a pop for each function's untimed calls */
    TRACK_KINDS,
};

#define TRACK_CHOICES "calls|samples|syscalls|states|interrupts|instructions|counts"

/* What a track's events can support. Bits 3 and 5 belong to format version 1. */
enum capability {
    HAS_CALL_COUNTS = 1 << 0,
    HAS_STACKS = 1 << 1,
    HAS_TIMELINE = 1 << 2,      /* each event, at its time */
    HAS_RESULTS = 1 << 4,       /* system calls, with their errors and latencies */
    HAS_ESTIMATES = 1 << 6,     /* callers' totals are shared out by call count, not measured */
    HAS_MASKABLE = 1 << 7,      /* samples wait while the code has interrupts off */
    HAS_BLOCKS = 1 << 8,        /* every instruction that ran; only if that was asked for */
    HAS_HOST = 1 << 9,          /* the recorder put its system calls on the tracks of calls */
    IS_LEFT_OUT = 1 << 10,      /* its tracks give no events, as another type was chosen */
    HAS_REPETITIONS = 1 << 13,  /* it has only phases, as many runs as the recorder chose */
    HAS_INLINING = 1 << 14,     /* stacks are only inlined functions: callers are not known */
    HAS_STEPS = 1 << 15,        /* pushes and pops have a DETAIL_STEP */
    HAS_WAKERS = 1 << 16,       /* wake-ups are seen; otherwise blocked lasts until it runs again */
    HAS_TASKS = 1 << 17,        /* states of an RTOS's tasks, which share one processor */
    HAS_ONLY_RUNNING = 1 << 18, /* ready cannot be told from blocked, so neither is given */
    HAS_SAMPLED_STATES = 1 << 19, /* each state is that at a sample; short ones are missed */
    IS_EXACT = 1 << 20,           /* it counts every instruction, so its figures have no noise */
    HAS_BLOCK_TOTALS = 1 << 21,   /* how often each block ran, but not in which order */
    HAS_ARC_COSTS = 1 << 22,      /* with HAS_ESTIMATES: by what each caller's calls did cost */
};

/* Those of a source that sees each call. */
#define HAS_TRACE (HAS_CALL_COUNTS | HAS_STACKS | HAS_TIMELINE)

/* A probe's cost is in 1/1024 of the clock's unit. */
#define COST_SCALE 1024

struct track_type {
    uint32_t id; /* its index in the catalog */
    enum track_kind kind;
    char *source;
    unsigned capabilities;
    enum unit clock;     /* of the events' times */
    enum unit unit;      /* of the figures; the clock's, unless they are samples */
    uint32_t outer_cost; /* of system calls: what one adds to its caller's time; not stored */

    /* Of samples; see periods.h. */
    enum unit weight_unit; /* UNIT_SAMPLES if they have no weights */
    char *event;           /* what UNIT_EVENTS counts, as in "page-faults"; or null */
    bool is_unit_chosen;   /* by the user, so it stays */
    bool has_unequal_periods;
    bool has_period;
    double first_period;
};

/* Only a recording that is cut into periods follows this; see catalog_reuse.h. */
enum track_life {
    TRACK_IN_USE,
    TRACK_ENDED,
    TRACK_LONG_ENDED,
    TRACK_RETIRED,
};

struct track {
    struct track_type *type;
    uint32_t thread; /* in the catalog; a processor that runs no known thread stands as one */
    bool is_of_processor;
    uint32_t processor;
    uint32_t probe_cost; /* for each event; 0 if not calibrated */
    enum track_life life;
};

/* The tracks of an adaptive recording, where they are read as one profile. */
struct adaptive_choice {
    struct track_type *timed;
    struct track_type *counted;
    struct track_type *sampled; /* or null */

    /* Timed stacks lack frames, so these filters take effect once they are united with the rest. */
    uint64_t depth;
    bool has_focus;
};

/* Which time a profile has. */
enum shown_time {
    SHOW_CPU, /* whatever its track measures */
    SHOW_WAITS,
    SHOW_BOTH,
};

#define SHOW_CHOICES "cpu|waits|both"

/* What reading has chosen of a recording's tracks. The sets have a TRACK_BIT for each kind. */
struct track_choice {
    struct track_type *type; /* whose figures are shown */
    unsigned shown_kinds;    /* its own, and those that are shown with it */
    unsigned all_kinds;
    bool is_split; /* its tracks have both calls and system calls, and only one is shown */
    bool is_fixed; /* the command has no --track */
    struct adaptive_choice adaptive; /* all zero if it does not apply */
    enum shown_time show;            /* for any but the first, the type is of states */
    bool has_tasks;                  /* the recording's threads are an RTOS's */
};

/* The module of the functions that stand for system calls. */
#define SYSCALL_MODULE "[syscalls]"

/* The module of the functions that stand for several others, as with --group. */
#define GROUP_MODULE "[group]"

/* The module of the functions that stand for a thread's state, as "futex [blocked]" does. */
#define WAIT_MODULE "[waits]"

#define TRACK_BIT(kind) (1U << (kind))

/* Types to give to catalog_add_type(). Samples start out unweighted, and timed in nanoseconds. */
struct track_type track_type_timed(enum track_kind kind, const char *source, enum unit clock,
                                   unsigned capabilities);
struct track_type track_type_sampled(const char *source, unsigned capabilities);

/* For a source that learns only from its data what its times count. */
void track_type_set_clock(struct track_type *type, enum unit clock);

static inline bool track_type_is_sampled(const struct track_type *type)
{
    return type->kind == TRACK_SAMPLES;
}

/* Whether its enters and leaves are calls, each with its own length. */
static inline bool track_kind_times_calls(enum track_kind kind)
{
    return kind != TRACK_SAMPLES && kind != TRACK_STATES && kind != TRACK_COUNTS;
}

static inline bool track_type_times_calls(const struct track_type *type)
{
    return track_kind_times_calls(type->kind);
}

/* Its own kind, and that of system calls if they are nested among its calls. */
unsigned track_type_kinds(const struct track_type *type);

const char *track_kind_name(enum track_kind kind);

/* The names of a set of kinds, with commas between, for the caller to free. Null if it is empty. */
char *track_kind_names(unsigned kinds);

#endif
