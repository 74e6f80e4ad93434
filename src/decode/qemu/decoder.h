/*
 * Turns the words of the QEMU plugin's rings into events. Each processor, or thread in user mode,
 * gets three tracks: its calls, its interrupts, and how often it ran each block. Their clock is the
 * count of its own instructions.
 */
#ifndef DECODE_QEMU_DECODER_H
#define DECODE_QEMU_DECODER_H

#include "core/qemu_region.h"
#include "model/stream.h"
#include "symbols/symbolizer.h"

struct qemu_plan {
    struct catalog *catalog;
    struct image_cache *images;
    struct symbolizer *symbolizer;

    const text_list *phases; /* each has passed wanted_phases_check() */
    uint64_t repeat;         /* or 0 */
    const char *stop_at;     /* or null */
    bool may_map_files;      /* so a name need not be in any given image */
};

/* Adds the types of track. Fails if a name in the plan cannot be found. */
struct qemu_decoder *qemu_decoder_create(const struct qemu_plan *plan, struct error *error);

/* Comes before any of the next three. */
void qemu_decoder_start(struct qemu_decoder *decoder, enum qemu_family family, bool is_system);

/* Before that, for an RTOS: adds a type of track. The plugin's table must stay where it is. */
void qemu_decoder_expect_tasks(struct qemu_decoder *decoder, const struct qemu_task *table,
                               bool has_lists);

/* Likewise, if it turns out that the plugin cannot see them. */
void qemu_decoder_forgo_tasks(struct qemu_decoder *decoder);

/* Takes more of the table, which must stay where it is. */
bool qemu_decoder_describe(struct qemu_decoder *decoder, struct bytes table, struct error *error);

/* Takes more of a ring. Some of its events are held back. */
bool qemu_decoder_take(struct qemu_decoder *decoder, uint32_t ring, const uint32_t *words,
                       size_t count, struct sink *sink, struct error *error);

/* While it is paused, what runs counts for nothing. */
void qemu_decoder_pause(struct qemu_decoder *decoder, bool paused);

/* Whether it has come to `stop_at`, or to the end of `repeat`. It then ignores any more words. */
bool qemu_decoder_is_done(const struct qemu_decoder *decoder);

/* How many exceptions or signals came other than by an instruction that asks for one. */
uint64_t qemu_decoder_interrupts(const struct qemu_decoder *decoder);

/* Delivers what is held back, but for each ring's last block. */
bool qemu_decoder_flush(struct qemu_decoder *decoder, struct sink *sink, struct error *error);

/* Ends every track, and gives the warnings. */
bool qemu_decoder_finish(struct qemu_decoder *decoder, struct sink *sink, struct error *error);

void qemu_decoder_free(struct qemu_decoder *decoder);

#endif
