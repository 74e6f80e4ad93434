/* What is behind a stub: something that can be stopped, looked at and let go again. */
#ifndef CAPTURE_GDB_TARGET_H
#define CAPTURE_GDB_TARGET_H

#include "capture/gdb/description.h"
#include "capture/gdb/remote.h"

/* Set `remote.address`, `remote.patience` and `is_big_endian`, and leave the rest zero. */
struct target {
    struct remote remote;
    bool is_big_endian;
    bool is_qemu;
    bool has_description;
    struct description description;
    text_list threads; /* the stub's ids for its processors; one is empty if it names none */

    bool may_be_stopped;
    bool has_exited;
    unsigned signal; /* that it stopped for, to be passed on; or 0 */
    char *registers; /* of the selected thread, in hexadecimal */
};

/* After remote_connect(). It leaves the target stopped. */
bool target_greet(struct target *target, struct error *error);

/* Whether it has stopped or ended by itself, taking in whatever else it says meanwhile. */
bool target_has_news(struct target *target);

bool target_stop(struct target *target, struct error *error);
bool target_resume(struct target *target, struct error *error);

/* Each of these needs it stopped. Where the stub only refuses, the code is ERROR_NONE. */
bool target_list_threads(struct target *target, struct error *error);
bool target_select(struct target *target, const char *thread, struct error *error);
bool target_read_register(struct target *target, const struct target_register *which,
                          uint64_t *value, struct error *error);

/* Returns the bytes in hexadecimal, valid until the next request; or null. */
const char *target_read_memory(struct target *target, uint64_t address, size_t size,
                               struct error *error);

/* For one that is gone: whether the stub told of an exit first. */
bool target_said_farewell(struct target *target);

/* Whether the conversation is over, through no fault of ours. */
static inline bool target_is_gone(const struct target *target)
{
    return target->has_exited || target->remote.is_closed;
}

/* Leaves it running, whatever has gone wrong, and disconnects. */
void target_release(struct target *target);

#endif
