#include "model/event.h"

const char *event_kind_name(unsigned kind)
{
    static const char *const names[EVENT_KINDS] = {
        [EVENT_LEAVE] = "leave",   [EVENT_ENTER] = "enter", [EVENT_UNWIND] = "unwind",
        [EVENT_PUSH] = "resume",   [EVENT_POP] = "suspend", [EVENT_TICK] = "tick",
        [EVENT_SKIP] = "skip",     [EVENT_MARK] = "mark",   [EVENT_SUMMARY] = "summary",
        [EVENT_SAMPLE] = "sample", [EVENT_BLOCK] = "block", [EVENT_STATE] = "state",
    };
    return kind < EVENT_KINDS ? names[kind] : "unknown";
}

const char *skip_reason_name(unsigned reason)
{
    static const char *const names[SKIP_REASONS] = {
        [SKIP_BOOKKEEPING] = "bookkeeping",
        [SKIP_WAIT] = "wait",
        [SKIP_PAUSE] = "pause",
        [SKIP_GAP] = "gap",
        [SKIP_PREEMPTED] = "preempted",
        [SKIP_SWITCHED_OUT] = "switched-out",
    };
    return reason < SKIP_REASONS ? names[reason] : "unknown";
}

const char *state_name(unsigned state)
{
    static const char *const names[STATES] = {"running", "ready", "blocked"};
    return state < STATES ? names[state] : "unknown";
}
