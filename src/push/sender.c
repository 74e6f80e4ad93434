#include "push/sender.h"

#include "os/time.h"

#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE (60 * SECOND)
#define TIME_BETWEEN_REFUSALS (3600 * SECOND)

/* A log should not get a line for every period of an outage. */
static void note_outcome(struct sender *sender, enum push_outcome outcome,
                         const struct error *error)
{
    if (outcome == PUSH_SKIPPED)
        return;

    sender->accepted += outcome == PUSH_ACCEPTED;
    if (outcome == PUSH_REFUSED && time_now() >= sender->quiet_until) {
        sender->quiet_until = time_now() + TIME_BETWEEN_REFUSALS;
        sender->tell(sender, error);
    } else if (outcome != PUSH_REFUSED && outcome != sender->told) {
        sender->told = outcome;
        sender->tell(sender, outcome == PUSH_FAILED ? error : NULL);
    }
}

/* Returns false if it is too late for another request. */
static bool set_deadline(struct sender *sender)
{
    sender->deadline = time_now() + PYROSCOPE_PATIENCE;
    if (sender->last_deadline)
        sender->deadline = sender->last_deadline;
    return time_now() < sender->deadline;
}

/* Oldest first, as a server takes none beyond a certain age. Returns false if the server failed. */
static bool send_all(struct sender *sender)
{
    text_list names = spool_list(sender->spool);
    enum push_outcome outcome = PUSH_ACCEPTED;
    struct error error;

    for (size_t i = 0; i < names.count && outcome != PUSH_FAILED && set_deadline(sender); i++) {
        if (!spool_is_due(sender->spool, names.items[i]))
            continue;

        outcome =
            spool_send(sender->spool, names.items[i], sender->server, &sender->deadline, &error);
        note_outcome(sender, outcome, &error);
    }
    text_list_free(&names);
    return outcome != PUSH_FAILED;
}

static void run_sender(struct background_thread *thread)
{
    struct sender *sender = CONTAINER_OF(thread, struct sender, thread);
    uint64_t pause = FIRST_PAUSE;

    for (bool goes_on = true; goes_on;) {
        bool is_up = send_all(sender);
        goes_on = background_thread_sleep(thread, is_up ? LONGEST_PAUSE : pause, is_up);
        pause = is_up ? FIRST_PAUSE : MIN(2 * pause, LONGEST_PAUSE);
    }
    send_all(sender);
}

bool sender_start(struct sender *sender, struct error *error)
{
    return background_thread_start(&sender->thread, run_sender, error);
}

void sender_wake(struct sender *sender)
{
    background_thread_wake(&sender->thread);
}

void sender_end(struct sender *sender, uint64_t patience)
{
    sender->last_deadline = time_now() + patience;
    sender->deadline = sender->last_deadline;
    background_thread_end(&sender->thread);
}
