/*
 * The agent is the probe that the recorder loads into a process whose code it patches. It uses no
 * library and no thread-local storage, so it can start at any moment. This is what the two share.
 */
#ifndef SONDE_AGENT_LAYOUT_H
#define SONDE_AGENT_LAYOUT_H

#include "../core/layout.h"

/* Of the files in memory that hold the agent and the trampolines. */
#define SONDE_AREA_NAME "sonde-patches"

/* A trampoline passes its hook a word: an event's code and kind, or else a tap. */
#define SONDE_FUNCTION_SHIFT 4
#define SONDE_LEAVE_WORD(code) ((code) | 1 | SONDE_LEAVE << SONDE_KIND_SHIFT)
#define SONDE_TAP_BIT (1 << 27)

/* A function's code is its number, shifted. The first is the agent's own, to time its hooks. */
#define SONDE_TRIAL_CODE (1 << SONDE_FUNCTION_SHIFT)
#define SONDE_MOST_PATCHED (1 << 20)
#define SONDE_PATCHED_KEY 0x8a5e000000000

/* A function may keep data below its stack pointer, on x86-64. */
#define SONDE_RED_ZONE 128

#define SONDE_AGENT_THREADS 4096
#define SONDE_AGENT_THREAD_SIZE 16384
#define SONDE_AGENT_EXTRAS 160
#define SONDE_AGENT_SPARE_SIZE (768 << 10)
#define SONDE_KEY_OF_DEAD 0x100000000
#define SONDE_AGENT_CACHE_SIZE 1024

/* The word of an event that a handler interrupted, after the event itself has been stored. */
#define SONDE_WORD_FLUSH SONDE_TAP_BIT

#ifndef __ASSEMBLER__

/* Calls of these functions matter to the agent, whether or not they are recorded. */
enum sonde_tap {
    SONDE_TAP_FLUSH = SONDE_WORD_FLUSH,
    SONDE_TAP_LOADER, /* the loader has mapped a library, or unmapped one */
    SONDE_TAP_FORK,
    SONDE_TAP_EXIT,
    SONDE_TAP_SETCONTEXT,
    SONDE_TAP_SWAPCONTEXT,
    SONDE_TAP_SIGALTSTACK,
    SONDE_TAP_PRCTL,
    SONDE_TAP_SYSCALL,
    SONDE_TAP_REQUEST,
    SONDE_TAP_CATCH,
};

/* The tap for a value is these bits, and | index:16 | string:1 | source:2 | ordinal:5 |. */
#define SONDE_TAP_VALUE (SONDE_TAP_BIT | 1 << 26)
#define SONDE_TAP_SOURCE_SHIFT 5
#define SONDE_TAP_SOURCE_MASK 3
#define SONDE_TAP_STRING (1 << 7)
#define SONDE_TAP_INDEX_SHIFT 8

enum sonde_source {
    SONDE_SOURCE_REGISTER,
    SONDE_SOURCE_VECTOR,
    SONDE_SOURCE_STACK, /* in words, from the first argument that is passed there */
    SONDE_SOURCE_RESULT,
};

/* The variable `sonde_agent_settings`, which the recorder fills in. */
struct sonde_agent_settings {
    uint64_t region; /* its address */
    uint64_t region_size;
    uint64_t block_count; /* of those that are mapped */
    uint64_t threads;     /* the address of the first of their states */
    uint64_t thread_count;
    uint64_t spare;     /* the address of some memory that a thread may borrow, or 0 */
    int64_t key_offset; /* from the thread pointer to where the C library keeps the thread's id */
    uint64_t pid_namespace;
    uint64_t is_filtered; /* a system call might kill the process */
    uint64_t is_sparing;  /* the program may lock its memory, and may lock only little */
    uint64_t name[SONDE_NAME_WORDS];
};

/* The start of `sonde_agent_wiped`, which the kernel zeroes in a child of fork. */
struct sonde_agent_roster {
    uint64_t pid;  /* from the recorder */
    uint64_t used; /* no later state has been */

    /* Ids come round again, so the recorder replaces the key that a dead thread's state starts
     * with. */
    struct {
        uint64_t id;
        uint64_t state;
    } threads[SONDE_AGENT_THREADS];
};

/* `sonde_agent_extras`: what the agent has mapped by itself. */
struct sonde_agent_extras {
    uint64_t count;
    struct {
        uint64_t start;
        uint64_t size;
    } all[SONDE_AGENT_EXTRAS];
};

#endif
#endif
