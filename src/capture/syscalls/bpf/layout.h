/* What the BPF programs and the recorder share. */
#ifndef CAPTURE_SYSCALLS_BPF_LAYOUT_H
#define CAPTURE_SYSCALLS_BPF_LAYOUT_H

#include "capture/syscall_name.h"
#include "model/buckets.h"
#include "model/outcome.h"

#include <stdbool.h>

/* No kernel has this call, so timing it times the tracer alone. */
#define CALL_OF_NOTHING 0xfff0

#define TASK_NAME_SIZE 16

/* With `obeys_markers`, a task changes its stage by taking a name that is this and a letter. */
#define MARKER_PREFIX "sonde:\1"

enum task_stage {
    TASK_UNMARKED,
    TASK_COUNTED = 'c',
    TASK_WAITING = 'w',     /* followed, but not counted */
    TASK_BEFORE_EXEC = 'x', /* counted from its first execve that succeeds, and with it */
    TASK_CALIBRATING = 'k',
};

enum task_place {
    PLACE_UNKNOWN, /* new or newly marked, so it may leave a call that it was not seen to enter */
    PLACE_OUTSIDE,
    PLACE_IN_CALL,
    PLACE_IN_IGNORED_CALL,
};

/* As numbered in the recorder's PID namespace. */
struct task_ids {
    uint32_t pid;
    uint32_t tid;
    uint32_t own_tid; /* in the task's own namespace */
};

#define CALL_REGISTERS 6

struct task_state {
    uint64_t start;
    uint32_t call;
    struct task_ids ids;
    uint8_t stage;
    uint8_t place;
    bool has_new_program; /* it is in an execve that has succeeded */
    bool has_lost_calls;

    /* Only with --args. */
    bool needs_second_look; /* at them, as the call ends */
    uint32_t peer_room;
    uint64_t registers[CALL_REGISTERS];
};

/* A cell has the totals for a band of neighbouring buckets. Only its own CPU writes to it. */
#define CELL_BUCKETS 16
#define OWNER_OTHERS 0 /* everyone for whom there was no room */

union cell_key {
    struct {
        uint32_t owner; /* a process or a thread */
        uint32_t call;
        uint16_t outcome;
        uint16_t error;
        uint16_t band;
        uint16_t cpu; /* plus one, so that the second word is 0 only in a free cell */
    };
    uint64_t words[2];
};

/* All zero is a free one. Its size is that of three cache lines, so CPUs share none. */
struct latency_cell {
    union cell_key key;
    uint64_t sum;
    uint64_t squares_low;
    uint64_t squares_high;
    uint64_t min;
    uint64_t max;
    uint64_t counts[CELL_BUCKETS];
    uint64_t claims; /* how many CPUs tried to take it */
};

enum record_type {
    RECORD_CALL,
    RECORD_UNDER_WAY, /* a call so far; its own record will follow */
    RECORD_ARGUMENTS, /* of the call with that start, which follows; a later one replaces it */
    RECORD_NAME,
    RECORD_EXEC, /* follows the execve's own record, with the same ids */
    RECORD_THREAD_END,
    RECORD_PROCESS_END, /* the end of its last thread */
};

struct record {
    uint8_t type;
    uint8_t outcome;
    uint16_t error : 15;
    uint16_t follows_gap : 1;
    struct task_ids ids;
    uint64_t end; /* or the moment, if it is no call */
    union {
        struct {
            uint64_t start;
            uint64_t returned;
            uint32_t call;
        };
        char name[TASK_NAME_SIZE];
    };
};

/* How many of a call's pointers can be followed. */
#define CALL_COPIES 2

struct copied_memory {
    int32_t size; /* negative if it could not be read; a string's counts its NUL */
    char bytes[260];
};

/* It ends before the copies, if the call's plan has none. */
struct arguments_record {
    struct record head;
    uint64_t registers[CALL_REGISTERS];
    struct copied_memory copies[CALL_COPIES];
};

enum copy_kind {
    COPY_NOTHING,
    COPY_STRING,
    COPY_ADDRESS, /* the next argument is its size */
    COPY_PEER,    /* the call fills it in, and the next argument points to its size */
};

struct argument_plan {
    bool is_wanted;
    struct copy_plan {
        uint8_t kind;
        uint8_t index; /* of the argument */
    } copies[CALL_COPIES];
    uint8_t padding[3];
};

/* Whose calls count. */
enum tracer_scope {
    SCOPE_MARKED, /* tasks that the recorder marked, and those that they start */
    SCOPE_CGROUP, /* any, while it is in the cgroup or below it */
    SCOPE_MACHINE,
};

/* Fixed before the programs are loaded, so the kernel drops the code that is not needed. */
struct tracer_settings {
    bool keeps_events;
    bool tells_of_tasks;
    bool is_per_thread;
    bool obeys_markers;
    bool is_selective;
    bool keeps_arguments;
    uint8_t scope;
    uint32_t table_size;                               /* in cells; a power of two */
    uint8_t is_wanted[2][CALL_NUMBERS];                /* native, then compat */
    struct argument_plan argument_plans[CALL_NUMBERS]; /* only native */
};

/* What a walk over all tasks does. */
enum errand {
    ERRAND_COUNT,  /* the marked tasks */
    ERRAND_MARK,   /* `root` and its descendants; counts those that were not marked */
    ERRAND_PEEK,   /* sends a RECORD_UNDER_WAY for each call that is */
    ERRAND_FINISH, /* counts those calls as blocked */
};

struct tracer_losses {
    uint64_t calls;
    uint64_t gaps; /* runs of lost calls */
    uint64_t tasks;
};

/* Mapped into the recorder. What every call reads has a cache line to itself. */
struct tracer_board {
    bool is_paused;
    bool is_scope_open;       /* tasks of a cgroup or the machine now mark themselves */
    uint32_t generation;      /* which of the two tables of cells is being filled */
    uint32_t namespace_level; /* of the recorder's PID namespace */
    int recorder;             /* its process, as the kernel numbers it */
    uint64_t pid_namespace;   /* the address of the recorder's */

    _Alignas(64) uint64_t used_cells[2];
    struct tracer_losses losses;
    uint64_t calibration; /* the last duration of a task that is TASK_CALIBRATING */

    uint32_t errand;
    uint32_t root;
    uint32_t found;
};

#endif
