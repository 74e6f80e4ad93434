/* What the BPF programs and the recorder share. */
#ifndef CAPTURE_SAMPLES_BPF_LAYOUT_H
#define CAPTURE_SAMPLES_BPF_LAYOUT_H

#include "capture/syscall_name.h"
#include "symbols/unwind_row.h"

#include <stdbool.h>

#define MOST_ROWS (1U << 22) /* of all tables together */
#define MOST_CODE_RANGES (1U << 15)
#define MOST_RANGES_OF_PROCESS (1U << 12)

#define MOST_KERNEL_FRAMES 64
#define MOST_USER_FRAMES 512
#define MOST_REGISTERS 33
#define STACK_COPY_SIZE 16384
#define LONG_COPY_SIZE 61440 /* with the rest of a sighting, it fits a perf record's 64K */
#define MOST_NAME_BYTES 512
#define COMM_SIZE 16

/* Some of a process's code. One with no rows is unwound by frame pointers. */
struct listed_range {
    uint64_t start;
    uint64_t end;
    uint64_t bias;
    uint32_t first_row;
    uint32_t row_count;
    uint64_t version; /* of the list that it is part of, for its place is reused */
};

/* Where a process's ranges are. A process is followed if its first thread has one of these. */
struct code_list {
    uint32_t version; /* no other list has had it; 0 if there is none */
    uint32_t exec_id; /* the list holds only until the process runs another program */
    uint32_t first;
    uint32_t count;
};

enum sighting_type {
    SIGHTING_SAMPLE,
    SIGHTING_SWITCH, /* the current thread stops running, and the other starts */
    SIGHTING_WAKE,   /* the other thread is woken */
    SIGHTING_CALL,   /* the current thread enters a system call */
    SIGHTING_FILE,   /* the name of the file that its next switch waits for */
};

enum sighting_flag {
    SEEN_FOLLOWED = 1 << 0, /* the current thread is one of those that are recorded */
    SEEN_IN_CALL = 1 << 1,
    SEEN_BLOCKING = 1 << 2,
    SEEN_UNINTERRUPTIBLE = 1 << 3,
    SEEN_IN_INTERRUPT = 1 << 4,
    SEEN_IN_KERNEL = 1 << 5,    /* of a sample */
    SEEN_UNKNOWN_CODE = 1 << 6, /* the stack passes through code that the list lacks */
    SEEN_32_BIT = 1 << 7,
    SEEN_FROM_LEAF = 1 << 8, /* a file's name is its parts, last first, each ending in NUL */
};

/* How the user's part of a stack ends. */
enum walk_result {
    WALK_NONE,
    WALK_GOES_ON,
    WALK_ROOT,
    WALK_LOST,
    WALK_CUT,
    WALK_NEEDS_COPY, /* in a sighting, the chain is followed by registers and the copy */
};

/* What a call that blocks is waiting for. The first four say where its arguments tell that. */
enum wait_object {
    OBJECT_NONE,
    OBJECT_FUTEX,
    OBJECT_DESCRIPTOR,
    OBJECT_FIRST_PATH,
    OBJECT_SECOND_PATH,
    OBJECT_PIPE,
    OBJECT_SOCKET,
};

/* perf adds the time and the current thread. Words follow: a chain in perf's form, or a name. */
struct bpf_sighting {
    uint8_t type;
    uint8_t walk;
    uint16_t flags;
    uint16_t chain_words;
    uint16_t size;    /* of the copy of the stack, or of the name */
    uint32_t version; /* of the list that it was unwound by */
    uint32_t exec_id;
    uint32_t other; /* a thread, or 0 if that is not followed */
    uint32_t call;
    uint64_t value; /* a sample's period; a futex's address; the inode of a pipe or a socket */
    uint64_t object;
    union {
        char comm[COMM_SIZE]; /* of a waker */
        struct {
            uint64_t address; /* of a sample */
            uint64_t link;    /* the register, on AArch64 */
        };
    };
};

/* Fixed before the programs are loaded, so the kernel drops the code that is not needed. */
struct watch_settings {
    bool follows_everyone;
    bool has_no_stacks;
    uint64_t cgroup;               /* its id, or 0 */
    uint8_t objects[CALL_NUMBERS]; /* an enum wait_object for each native call */
};

/* Mapped into the recorder. What every switch reads has a cache line to itself. */
struct watch_board {
    bool is_watching;
    uint32_t namespace_level; /* of the recorder's PID namespace */
    int recorder; /* its process, as the kernel numbers it; what it did would feed itself */

    _Alignas(64) int64_t copies_left; /* for all but samples, which come at a known rate */
    int64_t long_bytes_left;          /* for what long copies take beyond STACK_COPY_SIZE */
    uint64_t lost_processes;
    uint64_t refused_copies;
};

#endif
