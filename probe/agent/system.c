/* The agent's few system calls, and its waits. */
#include "agent.h"

#include "../linux/direct_call.h"

#include <sys/syscall.h>
#include <sys/uio.h>

#define MILLISECOND 1000000L
#define SECOND (1000 * MILLISECOND)

/* Only a timeout tells a sleeper that the recorder has died. */
#define NAP (100 * MILLISECOND)
#define BROKEN_NAP (MILLISECOND / 8)
#define LONGEST_WAIT (10 * SECOND)

/* If threads hold every block, it is only for those of the dead to be freed. */
#define LONGEST_WAIT_IN_VAIN SECOND

/* A recorder that is alive but busy, as with a large library, gets 16 times as long. */
#define BUSY_PATIENCE_SHIFT 4

/* A spin is counted, and not timed. It counts for more than it takes, since it holds a processor.
 */
#define RELAXES_IN_SPIN 256
#define SPIN_WORTH (MILLISECOND / 20)

#define FUTEX_WAIT_SHARED 0
#define MONOTONIC_CLOCK 1

long agent_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    const long arguments[] = {a, b, c, d, e, f};

    return sonde_agent_settings.is_filtered ? -ENOSYS : call_directly(number, arguments);
}

size_t agent_read_memory(void *copy, uintptr_t address, size_t size)
{
    struct iovec own = {copy, size};
    struct iovec other = {(void *)address, size};
    long got = agent_system_call(SYS_process_vm_readv, (long)sonde_agent_wiped.roster.pid,
                                 (long)&own, 1, (long)&other, 1, 0);

    return got > 0 ? (size_t)got : 0;
}

uint64_t agent_read_clock(void)
{
    long time[2] = {0, 0};
    const long arguments[6] = {MONOTONIC_CLOCK, (long)time};

    call_directly(SYS_clock_gettime, arguments);
    return (uint64_t)(time[0] * SECOND + time[1]);
}

void agent_give_way(void)
{
    static const long moment[2] = {0, MILLISECOND / 100};

    if (agent_system_call(SYS_nanosleep, (long)moment, 0, 0, 0, 0, 0) == -ENOSYS) {
        for (unsigned i = 0; i < RELAXES_IN_SPIN; i++)
            sonde_relax();
    }
}

/* Returns how long it counts for. */
static long nap(const volatile uint64_t *futex, uintptr_t pass)
{
    static const long timeout[2] = {0, NAP};
    volatile struct sonde_region *region = sonde_agent_probe.region;
    uintptr_t heartbeat = shared_load(&region->heartbeat);

    flag_swap((sonde_flag *)&region->sleepers, false, true);
    long result = agent_system_call(SYS_futex, (long)futex, FUTEX_WAIT_SHARED, (long)(uint32_t)pass,
                                    (long)timeout, 0, 0);
    if (result == -ENOSYS) {
        agent_give_way();
        return SPIN_WORTH;
    }

    long time = result == -ETIMEDOUT ? NAP : BROKEN_NAP;
    return shared_load(&region->heartbeat) != heartbeat ? time >> BUSY_PATIENCE_SHIFT : time;
}

bool agent_wait(struct sonde_wait *wait)
{
    struct sonde_probe *probe = &sonde_agent_probe;
    const volatile uint64_t *futex = wait->goal == SONDE_GOAL_BLOCK ? &probe->region->block_futex
                                     : wait->goal == SONDE_GOAL_NOTICE
                                         ? &probe->region->notice_futex
                                         : &probe->region->read_futex;

    for (long waited = 0;;) {
        uintptr_t pass = shared_load(futex);
        bool has_room = wait->goal != SONDE_GOAL_BLOCK || agent_memory_find_room();
        if (sonde_probe_try(probe, wait))
            return true;
        if (!sonde_probe_may_wait(probe, wait))
            return false;

        if (waited > (has_room ? LONGEST_WAIT : LONGEST_WAIT_IN_VAIN)) {
            sonde_probe_note_trouble(probe, has_room ? SONDE_TROUBLE_TIMED_OUT
                                            : sonde_agent_settings.is_filtered
                                                ? SONDE_TROUBLE_FILTERED
                                                : SONDE_TROUBLE_NO_ADDRESS_SPACE);
            return false;
        }
        waited += nap(futex, pass) << (has_room ? 0 : BUSY_PATIENCE_SHIFT);
    }
}
