/* What a live source adds to a stream, and how it describes itself to the command line. */
#ifndef CAPTURE_SOURCE_H
#define CAPTURE_SOURCE_H

#include "base/options.h"
#include "base/yield_hook.h"
#include "capture/target.h"
#include "model/stream.h"
#include "os/child.h"

struct syscall_stacks;
struct coverage;
struct image_cache;
struct symbolizer;

struct capture_plan {
    char *const *command;          /* or null */
    struct capture_target target;  /* what is recorded instead, if it is set */
    const struct account *account; /* whom it runs as, or null */
    struct catalog *catalog;       /* the recorder's: a source adds its types and tracks to it */
    struct image_cache *images;    /* where names come from; it outlives the capture */
    struct symbolizer *symbolizer; /* the recorder's, so that sources can share functions' ids */
    struct coverage *coverage;     /* a leader fills it in for its sampler; null if it has none */
    struct syscall_stacks *syscall_stacks; /* a leader may fill it in for its system calls */
    bool is_joined;   /* the user has named other sources to record beside it */
    bool has_sampler; /* the leader wants its own */
    bool wants_waits; /* when and why threads do not run, as far as this user may know */
    bool starts_paused;
    bool has_inlined;                 /* --inlined: stacks are to hold inlined functions too */
    bool needs_each_call;             /* the recorder goes by how long each one takes */
    text_list arguments;              /* of --args; an empty text where it had no value */
    text_list snapshot_conditions;    /* the functions in these are to stay timed */
    bool has_duration;                /* so a source need not find an end of its own */
    uint64_t ring_size;               /* of --ring, for a source with a ring of its own; or 0 */
    void (*notify)(const char *text); /* tells the user at once; may be null */

    /* A source sets this while it cannot wait for the recorder to compress and write a chunk. */
    struct yield_hook *yield_hook;
};

PRINTF_LIKE(2) void capture_notify(const struct capture_plan *plan, const char *format, ...);

struct capture {
    struct stream stream;

    text_list command;     /* to run in place of the plan's, and ending with null; or empty */
    text_list environment; /* NAME=VALUE settings for the command */
    uint64_t idle_time;    /* how long to sleep after STEP_IDLE, in nanoseconds */
    int wakeup;            /* a descriptor that ends that sleep when it is readable; or 0 */

    /* With --ring, a source that has a ring for each processor says what they need in all. */
    uint64_t ring_room;

    /* The recording lasts while any descendant of the command does. Start no children then. */
    bool follows_descendants;

    /* It holds its events until the leader has delivered its own up to them. */
    bool lags_leader;

    /* The command's process exists, and has not run an instruction of the command. May be null. */
    bool (*attach)(struct capture *capture, pid_t pid, struct error *error);

    /*
     * Comes after attach(), while any command is still held. It is the place for slow work that
     * would otherwise keep the first steps waiting. May be null.
     */
    bool (*begin)(struct capture *capture, struct sink *sink, struct error *error);

    /* The present moment on the events' clock, for a join. May be null. */
    uint64_t (*now)(struct capture *capture);

    /* Returns once it has taken effect. */
    void (*pause)(struct capture *capture, bool paused);

    /* Delivers everything that has happened so far. With `to_now`, open calls are timed to now. */
    bool (*flush)(struct capture *capture, struct sink *sink, bool to_now, struct error *error);

    /* With --every, after a period's last flush: puts on record what stop() would. May be null. */
    void (*end_period)(struct capture *capture);

    /*
     * Between two periods: lets go of what was only the last one's. At most once a second, there is
     * a set of the functions that have long had no events, and it also lets go of whatever has
     * ended; see catalog_reuse.h. Otherwise `idle` is null. May be null.
     */
    void (*forget)(struct capture *capture, const struct map *idle);

    /* Lets go of the target, and delivers the rest; to nobody, if the sink is null. */
    bool (*stop)(struct capture *capture, struct sink *sink, struct error *error);

    /* What to try, if the source may be why the command died of this signal; or null. May be null.
     */
    const char *(*advise_on_signal)(struct capture *capture, int signal);

    /* After stop(): fails, saying why, if there was nothing to record. May be null. */
    bool (*verify)(struct capture *capture, struct error *error);
};

enum verdict {
    VERDICT_GOOD,
    VERDICT_LIMITED, /* it works, less well */
    VERDICT_BAD,
};

/* A line of `sonde doctor`. It owns its texts. */
struct finding {
    enum verdict verdict;
    const char *subject;
    char *text;
    char *remedy; /* or null */
};

typedef VECTOR(struct finding) finding_list;

/* Takes over the text, and copies the remedy, which may be null or empty. */
void finding_add(finding_list *findings, enum verdict verdict, const char *subject, char *text,
                 const char *remedy);

/* But for the first, the error says why. */
enum feature_answer {
    FEATURE_PRESENT,
    FEATURE_ABSENT,
    FEATURE_UNKNOWN,
};

/* What a source can record besides a command. */
enum source_targets {
    TARGETS_NONE,
    TARGETS_ONE_PROCESS,
    TARGETS_ANY,
};

struct source {
    const char *name;
    const char *summary;
    const char *examples;
    const char *top_example; /* null if it has no events until the recording is read */

    const struct option_spec *options;
    size_t settings_size; /* the settings start all zero */
    enum source_targets targets;
    bool takes_arguments; /* it has --args, also with no system calls joined to it */
    bool takes_waits;     /* it has --waits, and obeys the plan's `wants_waits` */

    /* To be joined, a source needs a `now` in nanoseconds, and to record events and not bytes. */
    bool can_lead;
    const void *follower_settings; /* those with which it follows another; null if it cannot */

    /*
     * A follower that its settings may ask for, and that it can do without; or null. That one's
     * options are among its own, and it puts on record why, if it cannot be opened. The leader is
     * asked before the images are loaded, to judge the command line, and again after.
     */
    const struct source *sampler;
    bool (*wants_sampler)(const void *settings, const struct image_cache *images);

    /* Likewise, a follower with no options that records its waits; null if it does so itself. */
    const struct source *waits;

    /* Judges the command line alone. A failure is wrong usage. */
    bool (*check)(const void *settings, const struct capture_plan *plan, struct error *error);
    struct capture *(*open)(const void *settings, const struct capture_plan *plan,
                            struct error *error);
    void (*diagnose)(finding_list *findings);

    /* For `sonde doctor SOURCE --has FEATURE`. May be null. */
    enum feature_answer (*has_feature)(const char *feature, struct error *error);
};

#endif
