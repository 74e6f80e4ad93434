/* How a call ended. These numbers are stored in recordings. BPF programs include this too. */
#ifndef MODEL_OUTCOME_H
#define MODEL_OUTCOME_H

enum outcome {
    OUTCOME_RETURNED, /* only these are timed */
    OUTCOME_REFUSED,  /* before it began, by seccomp or a debugger */
    OUTCOME_EXITED,   /* its thread ended in it */
    OUTCOME_BLOCKED,  /* the recording ended in it */
    OUTCOMES,
};

#endif
