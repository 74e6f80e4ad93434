/* The agent's parts, and what its hooks read. */
#ifndef SONDE_AGENT_AGENT_H
#define SONDE_AGENT_AGENT_H

#include "../hooks/runtime.h"
#include "layout.h"

/* Offsets for the hooks, besides those of runtime.h. events.c checks them. */
#define SETTINGS_KEY_OFFSET 48
#define WIPED_GATE (16 + 16 * SONDE_AGENT_THREADS)
#define WIPED_EPOCH (WIPED_GATE + 16)
#define WIPED_CACHE (WIPED_GATE + 48)
#define THREAD_KEY (-8)
#define THREAD_MARK 296
#define THREAD_TOTALS 304
#define GATE_MODE_SLOW 1

/* The hooks count by themselves only for the functions whose numbers are below this. */
#define MOST_QUICKLY_COUNTED (1 << 17)

#define REGISTERS_RESULTS 64
#define REGISTERS_VECTORS 80
#define REGISTERS_POSITION 144
#define REGISTERS_SIZE 160

#ifndef __ASSEMBLER__

#include "../core/thread.h"

/* The recorder finds the variables and the hooks by their names, and no loader is involved. */
#pragma GCC visibility push(protected)

#define AGENT_SHADOW_FRAMES SONDE_FEW_BORROWED_FRAMES
#define AGENT_BACKLOG_EVENTS 100

/* The program's registers at a hook, in the order of the calling convention. */
struct agent_registers {
    uint64_t arguments[8];
    uint64_t results[2];
    uint64_t vectors[8]; /* their low halves */
    uintptr_t position;  /* its stack pointer */
};

struct agent_thread {
    volatile uint64_t key; /* its id, as the C library has it; 0 until it has started */
    struct sonde_thread core;

    uintptr_t thread_pointer;
    uint64_t fork_token; /* of its latest fork */
    struct sonde_frame shadow[AGENT_SHADOW_FRAMES];
    struct sonde_deferred backlog[AGENT_BACKLOG_EVENTS];
};

struct agent_wiped {
    struct sonde_agent_roster roster;
    struct sonde_gate gate;
    sonde_flag epoch;
    sonde_flag starter; /* the key of the thread that is introducing the process */
    sonde_flag has_started;
    sonde_flag grower;
    struct sonde_thread *volatile cache[SONDE_AGENT_CACHE_SIZE]; /* by the low bits of a key */
} __attribute__((aligned(65536)));

extern volatile struct sonde_agent_settings sonde_agent_settings;
extern struct agent_wiped sonde_agent_wiped;
extern struct sonde_agent_extras sonde_agent_extras;
extern struct sonde_probe sonde_agent_probe;

/* By function: 1 + its counter, once an adaptive recording only counts it. */
extern uint16_t sonde_agent_counters[MOST_QUICKLY_COUNTED];

/* This thread's state, which is started if need be; or null. */
struct agent_thread *agent_threads_find(void);

/* Null if there is no memory for it. */
struct agent_thread *agent_memory_state(size_t index);

/* The port's borrow() and block_at(). A state that is used anew returns what it has borrowed. */
void *agent_memory_borrow(size_t size);
void agent_memory_return(const struct agent_thread *thread);
void *agent_memory_block(size_t index);

/* Maps more blocks, if threads hold half. Returns false if they hold all that can be reached. */
bool agent_memory_find_room(void);

/* Every hook's slow path. */
void agent_serve(uint32_t word, const struct agent_registers *registers);
void agent_tap(struct agent_thread *thread, enum sonde_tap tap,
               const struct agent_registers *registers);

void agent_record_value(struct sonde_thread *thread, uint32_t word,
                        const struct agent_registers *registers);

/* As a patched function that does nothing. */
void agent_empty_function(void);

/* Returns the result or minus the error; -ENOSYS, having made no call, if there may be a filter. */
long agent_system_call(long number, long a, long b, long c, long d, long e, long f);

/* Copies the program's memory, which need not exist. Returns how many bytes it got. */
size_t agent_read_memory(void *copy, uintptr_t address, size_t size);

uint64_t agent_read_clock(void);
bool agent_wait(struct sonde_wait *wait);

/* Lets other threads run for some ten microseconds. */
void agent_give_way(void);

#pragma GCC visibility pop

#endif
#endif
