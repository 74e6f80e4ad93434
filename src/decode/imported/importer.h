/*
 * What the readers of other profilers' formats share. Such files name their functions in text, and
 * give whole stacks, so an importer turns names into ids, and stacks into events.
 */
#ifndef DECODE_IMPORTED_IMPORTER_H
#define DECODE_IMPORTED_IMPORTER_H

#include "base/string_map.h"
#include "model/batcher.h"

#define IMPORTER_DEEPEST_STACK 65536
#define IMPORTER_LONGEST_NAME 65536

/* The module or the name that a file does not give. */
#define IMPORTER_UNKNOWN "[unknown]"

struct imported_track {
    id_list stack;
    uint64_t time;
};

/* A format's stream starts with one. After a failure, its functions do nothing harmful. */
struct importer {
    struct stream stream;
    struct track_type *type;
    char *path;         /* for messages */
    uint64_t watermark; /* the format may raise it */
    uint64_t total;
    bool failed;
    struct error error;

    /* These map to 1 + an id in the catalog. */
    struct string_map modules;
    struct string_map functions;
    struct string_map tracks_by_thread;

    VECTOR(struct imported_track) tracks;
    struct sink *sink;
    struct batcher batcher;
    bool has_batch;
    bool has_ended;
};

/* Makes the stream's catalog, with a type of samples that the format may change. */
void importer_start(struct importer *importer, const char *source, const char *path);
void importer_free(struct importer *importer);

/* Returns its stream; or, if it has failed, closes that and returns null. */
struct stream *importer_open(struct importer *importer, struct error *error);

/* Keeps the first failure, with the file's name in front. Returns false. */
PRINTF_LIKE(3)
bool importer_fail(struct importer *importer, enum error_code code, const char *format, ...);

/* NO_MODULE if it has no path. */
uint32_t importer_module(struct importer *importer, const struct module *module);

/* Functions are the same if their name, module, file and address are. It demangles the name. */
uint32_t importer_function(struct importer *importer, const struct function *function);

/* Threads are the same if their numbers are; or their names, if they have no numbers. */
uint32_t importer_track(struct importer *importer, const struct thread *thread);

/* Whether a stack of this many frames is within the limit. If not, the importer has failed. */
bool importer_check_depth(struct importer *importer, size_t depth);

/* Adds to the total of all figures. If that overflows, the importer has failed. */
bool importer_add_to_total(struct importer *importer, uint64_t amount);

/* Events go to this sink, until importer_end_step(). */
void importer_begin_step(struct importer *importer, struct sink *sink);

/* The frames are innermost first. An empty stack gets one that stands for unknown code. */
void importer_set_stack(struct importer *importer, uint32_t track, uint64_t time,
                        const id_list *frames);

/* For a format that walks a tree: these change the stack that was last set, or the first track's.
 */
void importer_push(struct importer *importer, uint32_t function);
void importer_pop(struct importer *importer);

/* These give figures to that stack. */
void importer_put_samples(struct importer *importer, uint64_t count, uint64_t weight);
void importer_put_totals(struct importer *importer, uint64_t calls, uint64_t self);

/* With `is_last`, it ends every track. */
enum step importer_end_step(struct importer *importer, bool is_last, struct error *error);

/* Shows a comment in the file as a warning, since it may say that data is missing. */
void importer_pass_on_remark(struct importer *importer, const char *text);

/* Warns that the file's other events are not shown, if it has any. */
void importer_tell_of_events(struct importer *importer, const text_list *events, size_t shown);

/* The index of the event that --event names. If there is none, the importer has failed. */
size_t importer_find_event(struct importer *importer, const text_list *events, const char *wanted);

#endif
