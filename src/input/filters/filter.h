/* The filters that every reading command takes. They rewrite the stream, so no view knows them. */
#ifndef INPUT_FILTERS_FILTER_H
#define INPUT_FILTERS_FILTER_H

#include "base/options.h"
#include "model/stream.h"

/* All zero lets everything through. */
struct filter {
    text_list focus;
    text_list hide;
    text_list modules;
    text_list threads;
    text_list phases;
    text_list groups; /* each is NAME=GLOB */
    uint64_t depth;
    uint64_t run;            /* of each phase, from 1; or 0 for all */
    const char *exact_phase; /* or null; narrows `phases` to one name, which is no glob */
    const char *time_text;
    const char *min_time_text;

    enum {
        KEEP_ALL,
        KEEP_SYSCALLS,
        KEEP_FUNCTIONS
    } keeps; /* for --track */

    /* For --by phase: each phase's events come a second time, in batches that name it. */
    bool copies_phases;

    /* For `tree --by module`: a function that is in no other group is in that of its module. */
    bool groups_modules;

    /* From those texts, by filter_parse(). */
    struct time_range time;
    uint64_t min_time;
};

extern const struct option_spec filter_options[];

/* A failure is wrong usage. */
bool filter_parse(struct filter *filter, struct error *error);

bool filter_is_empty(const struct filter *filter);

/*
 * The same, without --thread, --focus and --min-time, and sharing its lists. The analysis of waits
 * applies those three itself, since what they leave out still explains the waits that they keep.
 */
struct filter filter_for_waits(const struct filter *filter);

/* Whether --phase lets this one through. */
bool filter_keeps_phase(const struct filter *filter, const char *name);

static inline bool filter_cuts_time(const struct filter *filter)
{
    return filter->time.end || filter->phases.count || filter->run;
}

/*
 * Returns a stream that takes over `inner`. If that cannot support a filter, closes it and returns
 * null. The filter must outlive the stream.
 */
struct stream *filter_apply(const struct filter *filter, struct stream *inner, struct error *error);

/* Notes in the choice what is left to do once an adaptive recording's tracks are united. */
void filter_defer(const struct filter *filter, struct track_choice *choice);

/* The three stages, in the order in which they apply. */

/* --thread, --phase and --time: which parts of which threads. It applies the other two itself. */
struct stream *filter_window(const struct filter *filter, struct stream *inner);

/* --focus, --hide, --module, --group and, unless it is deferred, --depth: which frames. */
struct stream *filter_frames(const struct filter *filter, struct stream *inner);

/* --min-time: which calls. */
struct stream *filter_short_calls(uint64_t min_time, struct stream *inner);

/* Those two, as far as the filter has them. */
struct stream *filter_calls(const struct filter *filter, struct stream *inner);

/* Passes on a summary whose own frame is left out: its time, but not its calls. */
struct batcher;
void filter_fold_summary(struct batcher *output, const struct batch *batch,
                         const struct event *event);

#endif
