#include "decode/teeperf/records.h"

#include "base/map.h"
#include "base/units.h"
#include "symbols/load_bias.h"

#include <endian.h>

#define MOST_LOG_THREADS 65536
#define MOST_PAUSES 4096
#define MOST_KEPT_BUFFERS 64
#define MOST_ADDRESSES (1U << 22)

/* Searches of the stack that find nothing may cost this many frames for each record. */
#define SEARCH_ALLOWANCE 64

/* Times stay below this, so that adding a stamp to one cannot overflow. */
#define LATEST_TIME (UINT64_C(1) << 62)

struct log_thread {
    uint32_t id;
    uint64_t stamp; /* of its last record */
    uint64_t time;
    size_t pauses_passed;
    VECTOR(uint64_t) stack;      /* a zero, and then the addresses of the open calls */
    VECTOR(struct event) events; /* not yet passed on */
};

struct recent {
    uint64_t address;
    uint32_t function;
};

struct teeperf_decoder {
    struct teeperf_header header;
    struct catalog *catalog;
    struct symbolizer *symbolizer;
    struct load_bias loaded;
    struct map functions;       /* from an address to 1 + an id */
    struct recent recent[4096]; /* a cache of that, which takes no branch to look in */

    VECTOR(struct log_thread *) threads;
    VECTOR(struct log_thread *) busy; /* those with events */
    struct map threads_by_key;
    VECTOR(struct time_range) pauses; /* in stamps; the last may have no end yet */
    uint64_t origin;
    uint64_t watermark;

    uint64_t records;
    uint64_t searched;
    uint64_t moves; /* of the clock, from one record of a thread to its next */
    uint64_t reversals;
    uint64_t unmatched;
    uint64_t unusable;
    uint64_t past_limit; /* records of further threads */
};

struct teeperf_decoder *teeperf_decoder_create(const struct teeperf_header *header,
                                               struct catalog *catalog, struct image_cache *images)
{
    struct teeperf_decoder *decoder = memory_new(struct teeperf_decoder);

    decoder->header = *header;
    decoder->catalog = catalog;
    decoder->symbolizer = symbolizer_create(catalog, images);
    decoder->loaded = load_bias_by_anchor(images, catalog, TEEPERF_ANCHOR, header->anchor);
    return decoder;
}

static inline void emit(struct log_thread *thread, unsigned kind, uint32_t id)
{
    vector_push(&thread->events, (struct event){thread->time, id, (uint16_t)kind, 0});
}

/* Null if there are too many. A thread's key is a pointer, so threads are numbered instead. */
static struct log_thread *add_thread(struct teeperf_decoder *decoder, uint64_t key, uint64_t stamp)
{
    if (decoder->threads.count == MOST_LOG_THREADS)
        return NULL;
    if (!decoder->threads.count)
        decoder->origin = stamp;

    struct log_thread *thread = memory_new(struct log_thread);
    AUTO_FREE char *name = key ? text_format("0x%jx", (uintmax_t)key) : NULL;
    struct thread entry = {decoder->header.pid, decoder->threads.count + 1, name};

    thread->id = catalog_add_track(
        decoder->catalog, (struct track){catalog_find_type(decoder->catalog, TRACK_CALLS)}, &entry);
    thread->stamp = stamp;
    thread->time = MIN(stamp - MIN(stamp, decoder->origin), LATEST_TIME);
    vector_push(&thread->stack, 0);
    vector_push(&decoder->threads, thread);
    map_put(&decoder->threads_by_key, key, (uintptr_t)thread);
    return thread;
}

/* A stale file's counter starts again from zero. Time goes on from where it was. */
static inline void advance(struct teeperf_decoder *decoder, struct log_thread *thread,
                           uint64_t stamp)
{
    if (LIKELY(stamp >= thread->stamp))
        thread->time = MIN(thread->time + (stamp - thread->stamp), LATEST_TIME);
    else
        decoder->reversals++;
    decoder->moves += stamp != thread->stamp;
    thread->stamp = stamp;
}

/* The stack is kept across a pause, as the best guess. The returns that follow put it right. */
static void pass_pauses(struct teeperf_decoder *decoder, struct log_thread *thread, uint64_t stamp)
{
    for (; thread->pauses_passed < decoder->pauses.count; thread->pauses_passed++) {
        struct time_range pause = decoder->pauses.items[thread->pauses_passed];
        if (pause.end <= thread->stamp || thread->stack.count == 1)
            continue;

        advance(decoder, thread, MAX(MIN(pause.start, stamp), thread->stamp));
        emit(thread, EVENT_TICK, 0);
        advance(decoder, thread, MAX(MIN(pause.end, stamp), thread->stamp));
        emit(thread, EVENT_SKIP, SKIP_PAUSE);
        if (pause.end > stamp)
            return;
    }
}

static void take_marker(struct teeperf_decoder *decoder, uint64_t word)
{
    bool is_paused = decoder->pauses.count && vector_last(&decoder->pauses)->end == UINT64_MAX;

    if (!word)
        decoder->unusable++;
    else if ((word & TEEPERF_RETURN) && is_paused)
        vector_last(&decoder->pauses)->end = word & ~TEEPERF_RETURN;
    else if (!(word & TEEPERF_RETURN) && !is_paused && decoder->pauses.count < MOST_PAUSES)
        vector_push(&decoder->pauses, (struct time_range){word, UINT64_MAX});
    else if (!(word & TEEPERF_RETURN) && !is_paused)
        diagnostics_warn(diagnostics_of(decoder->catalog), "teeperf-pause-limit",
                         "pauses after the first {limit:plain} count as running time", MOST_PAUSES);
}

static inline struct recent *recent_of(struct teeperf_decoder *decoder, uint64_t address)
{
    return &decoder->recent[(address >> 3 ^ address >> 15) % COUNT_OF(decoder->recent)];
}

static uint32_t name_address(struct teeperf_decoder *decoder, uint64_t address)
{
    uint64_t known = map_get(&decoder->functions, address);
    uint32_t function = known ? (uint32_t)known - 1
                              : load_bias_find_entry(&decoder->loaded, decoder->symbolizer,
                                                     diagnostics_of(decoder->catalog), address);

    if (!known && decoder->functions.count < MOST_ADDRESSES)
        map_put(&decoder->functions, address, 1 + (uint64_t)function);
    *recent_of(decoder, address) = (struct recent){address, function};
    return function;
}

/* After longjmp, a throw or a pause, a return can be of a call further down, or of none. */
static void take_other_return(struct teeperf_decoder *decoder, struct log_thread *thread,
                              uint64_t address)
{
    size_t found = decoder->searched / SEARCH_ALLOWANCE >
                           decoder->records + MOST_STACK_DEPTH / SEARCH_ALLOWANCE
                       ? 0
                       : thread->stack.count - 1;
    for (; found && thread->stack.items[found] != address; found--)
        decoder->searched++;

    if (!found) {
        decoder->unmatched++;
        emit(thread, EVENT_TICK, 0);
        return;
    }
    for (; thread->stack.count > found; thread->stack.count--)
        emit(thread, thread->stack.count == found + 1 ? EVENT_LEAVE : EVENT_UNWIND, 0);
}

static inline void take_record(struct teeperf_decoder *decoder, struct log_thread *thread,
                               uint64_t word, uint64_t address)
{
    if (UNLIKELY(!thread->events.count))
        vector_push(&decoder->busy, thread);
    if (UNLIKELY(thread->pauses_passed < decoder->pauses.count))
        pass_pauses(decoder, thread, word & ~TEEPERF_RETURN);
    advance(decoder, thread, word & ~TEEPERF_RETURN);

    if (!(word & TEEPERF_RETURN) && LIKELY(thread->stack.count < MOST_STACK_DEPTH)) {
        const struct recent *recent = recent_of(decoder, address);
        emit(thread, EVENT_ENTER,
             LIKELY(recent->address == address) ? recent->function
                                                : name_address(decoder, address));
        vector_push(&thread->stack, address);
    } else if (!(word & TEEPERF_RETURN)) {
        decoder->unusable++;
        emit(thread, EVENT_TICK, 0);
    } else if (LIKELY(*vector_last(&thread->stack) == address)) {
        emit(thread, EVENT_LEAVE, 0);
        thread->stack.count--;
    } else {
        take_other_return(decoder, thread, address);
    }
}

/*
 * The common case, with everything in registers: one thread's calls of known functions, and returns
 * of its top one. Returns how many records it took before one that needs more care.
 */
static inline size_t take_plain_records(struct teeperf_decoder *decoder, struct log_thread *thread,
                                        const uint64_t *words, size_t count)
{
    if (thread->stack.count + count > MOST_STACK_DEPTH || thread->time > LATEST_TIME / 2 ||
        thread->pauses_passed < decoder->pauses.count)
        return 0;

    vector_reserve(&thread->stack, count);
    vector_reserve(&thread->events, count);
    struct event *events = thread->events.items + thread->events.count;
    uint64_t *top = vector_last(&thread->stack);
    uint64_t offset = thread->time - thread->stamp;
    uint64_t last = thread->stamp;
    uint64_t moves = 0;

    /* Calls and returns follow no pattern that a processor predicts, so both take one path. */
    size_t i = 0;
    for (; i < count; i++) {
        uint64_t word = le64toh(words[2 * i]);
        uint64_t address = le64toh(words[2 * i + 1]);
        uint64_t stamp = word & ~TEEPERF_RETURN;
        uint64_t returns = word >> 63;
        const struct recent *recent = recent_of(decoder, address);
        uint64_t mismatch = (recent->address ^ address) | ((*top ^ address) & -returns);
        if (UNLIKELY(mismatch || !address || stamp - last > UINT32_MAX))
            break;

        events[i] = (struct event){stamp + offset, recent->function & (uint32_t)(returns - 1),
                                   (uint16_t)(returns ^ 1), 0};
        top[1] = address;
        top += 1 - 2 * (ptrdiff_t)returns;
        moves += stamp != last;
        last = stamp;
    }

    thread->stack.count = (size_t)(top + 1 - thread->stack.items);
    thread->events.count += i;
    thread->stamp = last;
    thread->time = last + offset;
    decoder->moves += moves;
    return i;
}

static bool deliver(struct log_thread *thread, uint64_t watermark, bool ends_track,
                    struct sink *sink, struct error *error)
{
    size_t done = 0;
    bool ok;

    do {
        struct batch batch = {
            .track = thread->id,
            .watermark = watermark,
            .events = thread->events.items + done,
            .count = MIN(thread->events.count - done, BATCH_CAPACITY),
        };
        done += batch.count;
        batch.ends_track = ends_track && done == thread->events.count;
        ok = sink->take(sink, &batch, error);
    } while (ok && done < thread->events.count);

    thread->events.count = 0;
    return ok;
}

/* Slots are claimed before they are stamped, so the watermark is kept a whole round behind. */
static bool deliver_all(struct teeperf_decoder *decoder, struct sink *sink, struct error *error)
{
    uint64_t earliest = UINT64_MAX;
    bool ok = true;

    vector_each(thread, &decoder->busy) {
        earliest = MIN(earliest, (*thread)->events.items[0].time);
        ok = ok && deliver(*thread, MAX(decoder->watermark, 1), false, sink, error);
        if (decoder->threads.count > MOST_KEPT_BUFFERS)
            vector_free(&(*thread)->events);
    }
    decoder->watermark = decoder->busy.count ? earliest : decoder->watermark;
    decoder->busy.count = 0;
    return ok;
}

bool teeperf_decode(struct teeperf_decoder *decoder, const uint64_t *words, size_t count,
                    struct sink *sink, struct error *error)
{
    size_t width = decoder->header.record_size / sizeof(uint64_t);
    struct log_thread *thread = NULL;
    uint64_t thread_key = 0;

    decoder->records += count;
    for (const uint64_t *end = words + count * width; words < end; words += width) {
        uint64_t word = le64toh(words[0]);
        uint64_t address = le64toh(words[1]);
        uint64_t key = width > 2 ? le64toh(words[2]) : 0;
        if (UNLIKELY(!address)) {
            take_marker(decoder, word);
            continue;
        }

        if (!thread || key != thread_key) {
            thread = map_get_pointer(&decoder->threads_by_key, key);
            thread = thread ? thread : add_thread(decoder, key, word & ~TEEPERF_RETURN);
            thread_key = key;
        }
        if (UNLIKELY(!thread)) {
            decoder->past_limit++;
            continue;
        }

        take_record(decoder, thread, word, address);
        if (width == 2)
            words +=
                2 * take_plain_records(decoder, thread, words + 2, (size_t)(end - words) / 2 - 1);
    }
    return deliver_all(decoder, sink, error);
}

static void note_faults(const struct teeperf_decoder *decoder)
{
    struct diagnostics *diagnostics = diagnostics_of(decoder->catalog);

    if (decoder->unusable)
        diagnostics_add_gaps(
            diagnostics,
            MESSAGE("teeperf-unusable-slots",
                    "slots of the log were claimed and never filled, or make no sense"),
            "let the program end by itself, with every thread joined", 1, decoder->unusable);
    if (decoder->past_limit)
        diagnostics_add_gaps(diagnostics,
                             MESSAGE("thread-limit",
                                     "the log has more threads than the limit of {limit}",
                                     MOST_LOG_THREADS),
                             "record a shorter run; if the program has fewer, the log is damaged",
                             1, decoder->past_limit);
    if (decoder->unmatched)
        diagnostics_warn(diagnostics, "returns-unmatched",
                         "{count} return{} matched no call, as after a pause; such functions' time "
                         "goes to their callers",
                         decoder->unmatched, units_plural(decoder->unmatched));
    if (decoder->reversals)
        diagnostics_warn(diagnostics, "clock-reversed",
                         "TEE-perf's counter ran backwards {count} time{}, as it does when the "
                         "file is left from an earlier run; no time is charged there",
                         decoder->reversals, units_plural(decoder->reversals));
    if (decoder->moves < decoder->records / 2)
        diagnostics_warn(diagnostics, "clock-stalled",
                         "TEE-perf's counter stood still for {percent:.0}% of the records, so "
                         "calls are counted right but look faster than they were",
                         100 - 100.0 * (double)decoder->moves / (double)decoder->records);
}

bool teeperf_finish(struct teeperf_decoder *decoder, struct sink *sink, struct error *error)
{
    vector_each(entry, &decoder->threads) {
        struct log_thread *thread = *entry;

        vector_reserve(&thread->events, 1);
        for (; thread->stack.count > 1; thread->stack.count--)
            emit(thread, EVENT_POP, 0);
        if (!deliver(thread, MAX(decoder->watermark, 1), true, sink, error))
            return false;
    }
    note_faults(decoder);
    return true;
}

void teeperf_decoder_free(struct teeperf_decoder *decoder)
{
    vector_each(thread, &decoder->threads) {
        vector_free(&(*thread)->stack);
        vector_free(&(*thread)->events);
        free(*thread);
    }
    vector_free(&decoder->threads);
    vector_free(&decoder->busy);
    vector_free(&decoder->pauses);
    map_free(&decoder->threads_by_key);
    map_free(&decoder->functions);
    symbolizer_free(decoder->symbolizer);
    free(decoder);
}
