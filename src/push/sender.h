/* Sends what is in a spool, from a thread of its own, and keeps trying while the server fails. */
#ifndef PUSH_SENDER_H
#define PUSH_SENDER_H

#include "push/background_thread.h"
#include "push/spool.h"

/* Set the first three, which must outlive it, and leave the rest zero. */
struct sender {
    struct pyroscope *server;
    const struct spool *spool;

    /* Is told on the sender's thread when a trouble begins; and with null, when it is over. */
    void (*tell)(struct sender *sender, const struct error *trouble);

    uint64_t accepted; /* to be read once it has ended */
    struct background_thread thread;
    _Atomic uint64_t deadline;      /* of the request that is under way */
    _Atomic uint64_t last_deadline; /* of all of them; 0 until it is to end */
    enum push_outcome told;
    uint64_t quiet_until; /* about refusals */
};

bool sender_start(struct sender *sender, struct error *error);

/* There is something new in the spool. */
void sender_wake(struct sender *sender);

/* Lets it try once more, for at most this long. What it has not sent stays in the spool. */
void sender_end(struct sender *sender, uint64_t patience);

#endif
