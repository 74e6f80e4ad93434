/*
 * The memory through which the QEMU plugin tells the recorder what ran. Both come from one build,
 * so this is no contract between releases.
 *
 * The table describes each block of code once, when QEMU translates it. Each processor has a ring
 * of words, with one for every block that it enters.
 */
#ifndef SONDE_CORE_QEMU_REGION_H
#define SONDE_CORE_QEMU_REGION_H

#include <stdint.h>

#define QEMU_REGION_MAGIC UINT64_C(0x31756d6571646e73)

#define QEMU_OLDEST_INTERFACE 1
#define QEMU_NEWEST_INTERFACE 7

#define QEMU_MOST_PROCESSORS 1024
#define QEMU_RING_WORDS (1U << 19)
#define QEMU_TABLE_SIZE (1U << 30)
#define QEMU_LONGEST_INSTRUCTION 16

/* A word below these is the number of a translation, counted from 1 in the table's order. */
#define QEMU_WORD_CUT 0x80000000U  /* plus how many of the last block's instructions never began */
#define QEMU_WORD_TASK 0xc0000000U /* plus an enum qemu_task_news << 16, plus the task's index */
#define QEMU_WORD_END 0xffffffffU  /* the thread has ended; any more words are another's */

/* An entry of the table starts with one of these bytes. Numbers are little-endian. */
enum qemu_entry {
    /* An address (8 bytes), a count (2), and for each instruction its size (1) and its bytes. */
    QEMU_ENTRY_TRANSLATION = 1,

    /* In user mode: a start, an end and a file offset (8 each), a length (2) and a path. */
    QEMU_ENTRY_MAPPING,
};

enum qemu_state {
    QEMU_ABSENT,
    QEMU_CLAIMED,
    QEMU_UNKNOWN_INTERFACE,
    QEMU_UNKNOWN_TARGET,
    QEMU_RECORDING,
};

enum qemu_family {
    QEMU_ARM, /* with Thumb */
    QEMU_AARCH64,
    QEMU_RISCV32,
    QEMU_RISCV64,
    QEMU_I386,
    QEMU_X86_64,
    QEMU_FAMILIES,
};

#define QEMU_MOST_TASKS 4096
#define QEMU_NO_TASK 0xffff
#define QEMU_TASK_NAME_SIZE 64

enum qemu_task_news {
    QEMU_TASK_CHOSEN, /* the kernel has made it the current one */
    QEMU_TASK_READY,
    QEMU_TASK_BLOCKED,
    QEMU_TASK_UNLISTED, /* it is on its way between two lists, or has been deleted by another */
    QEMU_TASK_DELETED,
    QEMU_TASK_NEWS,
};

/* Where an RTOS keeps its tasks, as in the recorder's struct rtos. All zero if there is none. */
struct qemu_rtos {
    uint64_t current;
    uint64_t started;
    uint64_t ready_lists;
    uint64_t ready_lists_size;
    uint64_t deleted_list;
    uint64_t word_size;
    uint64_t name;
    uint64_t name_size; /* less than QEMU_TASK_NAME_SIZE */
    uint64_t item;
    uint64_t owner;
    uint64_t container;
};

/* It is written once, before any word tells of it. */
struct qemu_task {
    uint64_t handle;
    char name[QEMU_TASK_NAME_SIZE];
};

struct qemu_ring {
    /* The plugin's. */
    _Alignas(128) uint64_t head;
    uint64_t limit;   /* how far it may go without a look at the tail */
    uint64_t balance; /* minus the instructions of the last block that have yet to begin */

    /* The recorder's. */
    _Alignas(128) uint64_t tail;
};

struct qemu_region {
    uint64_t magic;
    uint32_t recorder; /* its process id */
    uint32_t emulator; /* likewise */
    uint32_t is_detached;

    uint32_t state; /* an enum qemu_state, which is set after the next five */
    uint32_t interface;
    uint32_t family;
    uint32_t is_system;
    uint32_t has_icount;
    char target[32];

    uint32_t other_processes; /* forks of QEMU, and later runs of it */
    uint32_t has_too_many_processors;
    uint32_t has_full_table;
    uint32_t has_unchecked_blocks; /* it cannot tell whether some ran to their end */
    uint32_t ring_count;
    uint64_t table_size;

    /* While there is one processor, its balance may be here, where no other's can be. */
    uint32_t has_lone_balance;
    _Alignas(128) uint64_t lone_balance;

    struct qemu_rtos rtos;  /* the recorder's */
    uint32_t watches_tasks; /* set before the state */
    uint32_t has_too_many_tasks;
    struct qemu_task tasks[QEMU_MOST_TASKS];

    struct qemu_ring rings[QEMU_MOST_PROCESSORS];
    uint32_t words[QEMU_MOST_PROCESSORS][QEMU_RING_WORDS];
    uint8_t table[QEMU_TABLE_SIZE];
};

#endif
