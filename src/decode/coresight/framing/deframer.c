#include "decode/coresight/framing/deframer.h"

#include <limits.h>

/* A long trial is surer, but may reach past the next loss and be won by the alignment there. */
#define SHORT_TRIAL (3 * TPIU_FRAME_SIZE)
#define LONG_TRIAL (8 * TPIU_FRAME_SIZE)
#define PAIR_SIZE (2 * TPIU_FRAME_SIZE)

/* The merit of four samples, which chance does not give to a short trial. */
#define CONVINCING_MERIT 20

/* The id may have changed in the bytes that are passed over, so filler is not insisted on. */
static struct tpiu_fit try_shift(const struct deframer *deframer, struct bytes bytes, size_t shift,
                                 size_t size)
{
    uint8_t id = deframer->id == TPIU_FILLER ? TPIU_NO_ID : deframer->last_known;

    bytes_take(&bytes, shift);
    return tpiu_try(bytes_over(bytes.next, MIN(bytes_left(&bytes), size)), id, &deframer->known);
}

/* How many bytes the next two frames lack, judged by what follows them. */
static size_t find_shortfall(const struct deframer *deframer, struct bytes bytes, size_t trial)
{
    if (bytes_left(&bytes) < 3 * PAIR_SIZE)
        return 0;

    long best_merit = LONG_MIN;
    size_t best = 0;
    for (size_t shortfall = 0; shortfall < TPIU_FRAME_SIZE; shortfall++) {
        /* Trials that start at different bytes differ by chance, and small losses are likelier. */
        const long benefit_of_doubt = shortfall == 0 ? 16 : shortfall == 1 ? 12 : 0;
        long merit =
            try_shift(deframer, bytes, PAIR_SIZE - shortfall, trial).merit + benefit_of_doubt;
        if (merit > best_merit) {
            best_merit = merit;
            best = shortfall;
        }
    }
    return best;
}

static void add_data(struct deframed *output, const struct tpiu_frame *frame, size_t index)
{
    output->ids[output->count] = frame->ids[index];
    output->data[output->count++] = frame->data[index];
}

/* Two frames with a zero put in at `position`, and two more to judge them by. */
struct patched {
    uint8_t bytes[2 * PAIR_SIZE];
};

static struct patched patch(const uint8_t *short_pair, size_t position)
{
    struct patched patched = {0};

    memcpy(patched.bytes, short_pair, position);
    memcpy(patched.bytes + position + 1, short_pair + position,
           sizeof(patched.bytes) - position - 1);
    return patched;
}

/* Adds the data that lies from `first` up to `end` in the pair. Returns the id after it. */
static uint8_t add_part(struct deframed *output, const struct patched *patched, uint8_t id,
                        size_t first, size_t end)
{
    struct bytes bytes = bytes_over(patched->bytes, PAIR_SIZE);
    struct tpiu_frame frame;

    for (size_t start = 0; tpiu_take_frame(&bytes, id, &frame); start += TPIU_FRAME_SIZE) {
        for (size_t i = 0; i < frame.count; i++) {
            if (start + frame.positions[i] >= first && start + frame.positions[i] < end)
                add_data(output, &frame, i);
        }
        id = frame.last_id;
    }
    return id;
}

/* Damage makes up ids, and a wrong one would cost all the data until the source is named again. */
static void adopt_doubtful_id(struct deframer *deframer, uint8_t id, struct bytes after)
{
    struct tpiu_frame next;

    if (deframer->known.has[id] ||
        (id == TPIU_FILLER &&
         (!tpiu_take_frame(&after, id, &next) || tpiu_is_expected(&next, &deframer->known))))
        deframer->id = id;
}

/*
 * One byte is missing from two frames. Every place for it is tried; several will read equally well,
 * and only what lies between the first and the last of those is given up.
 */
static void salvage(struct deframer *deframer, const uint8_t *short_pair, struct deframed *output)
{
    long best_merit = LONG_MIN;
    size_t first = 0;
    size_t last = 0;

    for (size_t position = 0; position < PAIR_SIZE; position++) {
        struct patched patched = patch(short_pair, position);
        struct bytes bytes = bytes_over(patched.bytes, sizeof(patched.bytes));
        long merit = tpiu_try(bytes, deframer->id, &deframer->known).merit;

        first = merit > best_merit ? position : first;
        last = merit >= best_merit ? position : last;
        best_merit = MAX(best_merit, merit);
    }

    /* A frame's last byte completes all of its even ones. */
    if (first % TPIU_FRAME_SIZE == TPIU_FRAME_SIZE - 1)
        first -= TPIU_FRAME_SIZE - 1;

    struct patched early = patch(short_pair, first);
    struct patched late = patch(short_pair, last);
    add_part(output, &late, deframer->id, 0, first);
    output->break_at = output->count;
    output->dropped = last + 1 - first;

    uint8_t id = add_part(output, &early, deframer->id, last + 1, PAIR_SIZE);
    adopt_doubtful_id(deframer, id, bytes_over(early.bytes + PAIR_SIZE, PAIR_SIZE));
}

/*
 * Out of line by an odd number of bytes, each sample's header reads as the id 11, steadily enough
 * to pass for a source. It gives itself away by being a known source's packets at another shift.
 */
static bool is_known_source_out_of_line(const struct deframer *deframer, struct bytes bytes)
{
    for (uint8_t id = 1; id <= TPIU_LAST_SOURCE; id++) {
        for (size_t shift = 1; deframer->known.has[id] && shift < TPIU_FRAME_SIZE; shift++) {
            struct bytes shifted = bytes;
            bytes_take(&shifted, shift);
            shifted = bytes_over(shifted.next, MIN(bytes_left(&shifted), SHORT_TRIAL));

            struct tpiu_fit fit = tpiu_try(shifted, id, &deframer->known);
            if (!fit.faults && !fit.strangers && fit.merit >= CONVINCING_MERIT)
                return true;
        }
    }
    return false;
}

/* A stranger is taken for real if it comes alone, is soon named again, and no loss is near. */
static void learn_sources(struct deframer *deframer, const struct tpiu_frame *frame,
                          struct bytes after)
{
    if (deframer->wariness || deframer->probation)
        return;

    struct tpiu_fit later = try_shift(deframer, after, 0, SHORT_TRIAL);
    for (size_t i = 0; i < frame->count && !later.faults && later.strangers == 1; i++) {
        uint8_t id = frame->ids[i];
        if (!later.sources.has[id] || deframer->known.has[id])
            continue;

        struct tpiu_ids with_it = deframer->known;
        with_it.has[id] = true;
        if (tpiu_is_expected(frame, &with_it)) {
            deframer->newcomer = id;
            deframer->probation = LONG_TRIAL / TPIU_FRAME_SIZE;
        }
    }
}

/* A frame that is a byte short often looks well. The one after it seldom does. */
static bool looks_well(const struct deframer *deframer, const struct tpiu_frame *frame,
                       struct bytes after)
{
    struct tpiu_frame next;

    return !deframer->is_in_doubt && tpiu_is_expected(frame, &deframer->known) &&
           (!tpiu_take_frame(&after, frame->last_id, &next) ||
            tpiu_is_expected(&next, &deframer->known));
}

bool deframer_take(struct deframer *deframer, struct bytes *bytes, struct deframed *output)
{
    struct bytes start = *bytes;
    struct tpiu_frame frame;
    if (!tpiu_take_frame(bytes, deframer->id, &frame))
        return false;

    if (deframer->known.has[deframer->id] || !deframer->last_known)
        deframer->last_known = deframer->id;

    bool is_well = looks_well(deframer, &frame, *bytes);
    bool is_short = !is_well && find_shortfall(deframer, start, LONG_TRIAL);
    size_t shortfall = is_short ? find_shortfall(deframer, start, SHORT_TRIAL) : 0;
    *output = (struct deframed){.dropped = shortfall ? PAIR_SIZE - shortfall : frame.dropped};
    deframer->is_in_doubt = false;

    if (shortfall) {
        deframer->wariness = SHORT_TRIAL / TPIU_FRAME_SIZE;
        deframer->probation = 0;

        /* A stranger just before a loss is more likely a part of it. */
        if (deframer->id != TPIU_FILLER && !deframer->known.has[deframer->id])
            deframer->id = deframer->last_known;
        bytes->next = start.next + PAIR_SIZE - shortfall;
        if (shortfall == 1)
            salvage(deframer, start.next, output);
        return true;
    }

    if (deframer->probation && is_known_source_out_of_line(deframer, start))
        deframer->probation = 0;
    if (deframer->probation && !--deframer->probation)
        deframer->known.has[deframer->newcomer] = true;
    if (!is_well)
        learn_sources(deframer, &frame, *bytes);
    for (size_t i = 0; i < frame.count; i++)
        add_data(output, &frame, i);
    if (deframer->wariness) {
        deframer->wariness--;
        adopt_doubtful_id(deframer, frame.last_id, *bytes);
    } else {
        deframer->id = frame.last_id;
    }
    return true;
}
