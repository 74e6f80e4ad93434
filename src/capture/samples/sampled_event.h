/* Chooses the event to sample, by what was asked for and what this machine and user allow. */
#ifndef CAPTURE_SAMPLES_SAMPLED_EVENT_H
#define CAPTURE_SAMPLES_SAMPLED_EVENT_H

#include "capture/perf_event/events.h"
#include "capture/source.h"

#define SAMPLES_FREQUENCY 4000
#define SAMPLES_STACK_SIZE (16 * KIBIBYTE)

/* A record is under 64K, and the kernel shortens the copy to fit. */
#define SAMPLES_LARGEST_STACK_SIZE 65528

#define SAMPLES_KERNEL_REMEDY "run as root, or `sysctl kernel.perf_event_paranoid=1`"

enum stack_method {
    STACKS_BEST,
    STACKS_FRAME_POINTERS,
    STACKS_DWARF,
    STACKS_NONE,
};

enum event_choice {
    EVENT_CHOICE_BEST,
    EVENT_CHOICE_CYCLES,
    EVENT_CHOICE_CLOCK,
};

/* Zero is the default of each. */
struct samples_settings {
    uint64_t frequency;
    bool is_kernel_only;
    bool is_user_only;
    int stacks;
    int event;
    uint64_t stack_size;
    uint64_t buffer_size;
};

/* Without the privilege for the kernel, it sets exclude_kernel unless that leaves nothing. */
bool sampled_event_choose(const struct samples_settings *settings, struct perf_event_attr *event,
                          struct error *error);

/* Puts the event on record, and warns if its rate had to be lowered. BPF may unwind. */
void sampled_event_describe(const struct samples_settings *settings,
                            const struct perf_event_attr *event, bool is_in_kernel,
                            struct catalog *catalog);

/* As read(2) gives them. */
struct event_totals {
    uint64_t count; /* a clock counts all of the threads' time, even where it may not sample */
    uint64_t lost;  /* records that the kernel has dropped; 0 if it is too old to say */
};

struct event_totals sampled_event_totals(const perf_event *instances);

void sampled_event_diagnose(finding_list *findings);

#endif
