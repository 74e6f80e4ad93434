/* A file that sonde can read, as the pprof that is pushed for it. Any thread may make one. */
#ifndef CLI_PUSHED_PROFILE_H
#define CLI_PUSHED_PROFILE_H

#include "base/bytes.h"
#include "input/input.h"
#include "model/time_span.h"

struct pushed_profile {
    char *data; /* for the caller to free, whether or not making it succeeds */
    size_t size;
    struct time_span span; /* the present moment, if the file does not say */
};

/* Its threads are added together, as Pyroscope would make a series of each. */
bool pushed_profile_read(struct pushed_profile *profile, struct input *input,
                         void (*show_caveats)(const struct catalog *), struct error *error);

/* The same with no options and no messages, and without the network. */
bool pushed_profile_make(struct pushed_profile *profile, const char *path, struct error *error);

#endif
