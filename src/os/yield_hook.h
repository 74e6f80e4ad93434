/*
 * Something that a thread has to do every few microseconds, whatever else it is doing: ticking the
 * software clock. Work that takes longer than that goes in slices, with a beat between them.
 */
#ifndef OS_YIELD_HOOK_H
#define OS_YIELD_HOOK_H

struct pulse {
    void (*beat)(struct pulse *pulse);
};

/* This thread's; usually null. */
extern _Thread_local struct pulse *pulse_current;

static inline void pulse_beat(void)
{
    if (pulse_current)
        pulse_current->beat(pulse_current);
}

#endif
