/* Which of a recording's tracks a command shows: `--track`, or else the most useful. */
#ifndef INPUT_SELECTION_H
#define INPUT_SELECTION_H

#include "model/stream.h"

struct selection {
    int kind;             /* an enum track_kind; TRACK_KINDS for the most useful */
    bool has_companions;  /* also what belongs with it: calls' system calls, samples' interrupts */
    bool keeps_all;       /* the other tracks go through too, for a command that shows no figures */
    bool wants_each_call; /* so of an adaptive recording, only its timed calls will do */
    enum shown_time show;
    bool has_timeline; /* states and samples go through, whichever of them gives the figures */
    bool keeps_states; /* and states do so even with no other companions */
    bool wants_blocks; /* which may be on tracks of their own */
};

/* The kinds that can be chosen, a TRACK_BIT each. */
unsigned selection_kinds(const struct catalog *catalog);

/* Whether a recording with these kinds is adaptive. */
static inline bool selection_is_adaptive(unsigned kinds)
{
    return kinds & TRACK_BIT(TRACK_CALLS) && kinds & TRACK_BIT(TRACK_COUNTS);
}

/* Sets the stream's choice, and marks the other types IS_LEFT_OUT. Fails if there is no such track.
 */
bool selection_choose(const struct selection *selection, struct stream *stream,
                      struct error *error);

/* A stream that takes over `inner`, and has only what was chosen. */
struct stream *selection_apply(struct stream *inner);

#endif
