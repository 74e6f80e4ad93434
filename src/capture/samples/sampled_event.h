/* Chooses the event to sample, by what was asked for and what this machine and user allow. */
#ifndef CAPTURE_SAMPLES_SAMPLED_EVENT_H
#define CAPTURE_SAMPLES_SAMPLED_EVENT_H

#include "capture/perf_event/events.h"
#include "capture/source.h"

#define SAMPLES_FREQUENCY 4000
#define SAMPLES_STACK_SIZE (16 * KIBIBYTE)

/* A record is under 64K, and the kernel shortens the copy to fit. */
#define SAMPLES_LARGEST_STACK_SIZE 65528

enum stack_method {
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

/* Puts the event, and what it lacks, on record. */
void sampled_event_describe(const struct samples_settings *settings,
                            const struct perf_event_attr *event, struct catalog *catalog);

/* How many records the kernel has dropped in all; 0 if it is too old to say. */
uint64_t sampled_event_lost(const perf_event *instances, const struct perf_event_attr *event);

void sampled_event_diagnose(finding_list *findings);

#endif
