/* Seeded properties of the .sonde file, on random streams that keep the rules of event.h. */
#include "base/map.h"
#include "file/reader.h"
#include "file/writer.h"
#include "model/batcher.h"
#include "os/files.h"
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

#define THREADS 3
#define FUNCTIONS 70000 /* more than a plain operation can name */

/* Of each thread: a hash of every event so far, after each. */
struct digest {
    struct sink sink;
    VECTOR(uint64_t) threads[THREADS];
    uint64_t calls;
};

struct recipe {
    uint64_t seed;
    size_t events;
    size_t functions;
    size_t longest_batch;
    size_t chunk_events;
};

static uint64_t dice(uint64_t *state, uint64_t sides)
{
    *state = *state * UINT64_C(6364136223846793005) + 1442695040888963407U;
    return (*state >> 24) % sides;
}

static bool add_to_digest(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct digest *digest = CONTAINER_OF(sink, struct digest, sink);
    __typeof__(digest->threads[0]) *hashes = &digest->threads[batch->track];
    (void)error;

    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        const struct detail *detail = event_detail(batch, event);
        uint64_t hash = hashes->count ? *vector_last(hashes) : 0;

        hash = ((hash * 31 + event->time) * 31 + event->id) * 31 + event->kind;
        hash = detail ? map_key_of_text(hash + detail_value(detail, 1), detail->text) : hash;
        vector_push(hashes, hash);
        digest->calls += event->kind == EVENT_ENTER;
    }
    return true;
}

static void free_digest(struct digest *digest)
{
    for (size_t thread = 0; thread < THREADS; thread++)
        vector_free(&digest->threads[thread]);
}

static void add_random_event(struct batcher *batcher, size_t functions, uint64_t *state,
                             uint64_t *time, size_t *depth)
{
    static const unsigned kinds[] = {EVENT_ENTER, EVENT_ENTER, EVENT_ENTER, EVENT_LEAVE,
                                     EVENT_LEAVE, EVENT_LEAVE, EVENT_PUSH,  EVENT_POP,
                                     EVENT_MARK,  EVENT_TICK};
    unsigned kind = kinds[dice(state, COUNT_OF(kinds))];
    uint64_t values[] = {0, *state};

    kind = event_pops(kind) && !*depth ? EVENT_ENTER : kind;
    *time += dice(state, 10) ? dice(state, 300) : dice(state, UINT64_C(1) << 38);
    *depth += (size_t)(event_pushes(kind) - event_pops(kind));
    batcher_add_detailed(
        batcher, kind, event_pops(kind) ? 0 : (uint32_t)dice(state, functions), *time,
        kind == EVENT_MARK ? &(struct detail){DETAIL_TEXT, values, COUNT_OF(values), "text"}
                           : NULL);
}

/* Each thread's events depend only on the seed, and not on where the batches end. */
static void generate(struct recipe recipe, struct sink *sink)
{
    struct batcher *batcher = memory_new(struct batcher);
    uint64_t states[THREADS] = {recipe.seed, recipe.seed + 100, recipe.seed + 200};
    uint64_t times[THREADS] = {0};
    size_t depths[THREADS] = {0};
    size_t left[THREADS] = {recipe.events, recipe.events, recipe.events};
    uint64_t state = recipe.longest_batch;
    struct error error;

    while (left[0] + left[1] + left[2]) {
        uint32_t thread = (uint32_t)dice(&state, THREADS);
        batcher_begin(batcher, sink, thread, 0);
        for (size_t count = 1 + dice(&state, recipe.longest_batch); count && left[thread];
             count--, left[thread]--)
            add_random_event(batcher, recipe.functions, &states[thread], &times[thread],
                             &depths[thread]);
        assert_true(batcher_finish(batcher, false, &error));
    }
    free(batcher);
}

static int write_file(struct recipe recipe)
{
    struct catalog *catalog = catalog_create();
    struct track_type *type = catalog_add_type(
        catalog, track_type_timed(TRACK_CALLS, "test", UNIT_TICKS, HAS_STACKS | HAS_TIMELINE));
    int descriptor = memfd_create("recording", 0);
    struct writer writer;
    struct error error;

    for (size_t i = 0; i < recipe.functions; i++)
        catalog_add_function(catalog, &(struct function){"f", NO_MODULE, i});
    for (size_t i = 0; i < THREADS; i++)
        catalog_add_track(catalog, (struct track){type}, &(struct thread){1, i});

    assert_true(writer_begin(&writer, descriptor, "test", catalog, &error));
    struct packer *packer = packer_create(&writer.sink, recipe.chunk_events, true);
    generate(recipe, packer_sink(packer));
    assert_true(packer_flush(packer, &error) && writer_end(&writer, &error));

    packer_free(packer);
    writer_free(&writer);
    catalog_free(catalog);
    return descriptor;
}

/* Returns whether the file says that it is complete. */
static bool read_file(int descriptor, struct digest *digest)
{
    struct error error;
    struct stream *stream = reader_open(descriptor, "test", &error);

    *digest = (struct digest){.sink.take = add_to_digest};
    assert_non_null(stream);
    assert_true(stream_drain(stream, &digest->sink, &error));

    bool is_complete = diagnostics_is_complete(diagnostics_of(stream->catalog));
    stream->close(stream);
    return is_complete;
}

/* Returns how many events the first has. */
static size_t assert_is_prefix(const struct digest *part, const struct digest *whole)
{
    size_t total = 0;

    for (size_t thread = 0; thread < THREADS; thread++) {
        size_t count = part->threads[thread].count;
        assert_true(count <= whole->threads[thread].count);
        assert_true(!count || part->threads[thread].items[count - 1] ==
                                  whole->threads[thread].items[count - 1]);
        total += count;
    }
    return total;
}

TEST(what_is_written_is_read_back_however_it_is_split)
{
    for (uint64_t seed = 1; seed <= 12; seed++) {
        struct recipe recipe = {seed, 5000, seed % 4 ? 50 : FUNCTIONS, 1};
        struct digest truth = {.sink.take = add_to_digest};
        struct digest read;

        generate(recipe, &truth.sink);
        recipe.longest_batch = (size_t)1 << seed;
        recipe.chunk_events = (size_t)1 << (14 - seed);

        int descriptor = write_file(recipe);
        assert_true(read_file(descriptor, &read));
        assert_int_equal(assert_is_prefix(&read, &truth), THREADS * recipe.events);
        free_digest(&truth);
        free_digest(&read);
        close(descriptor);
    }
}

static const struct recipe small = {
    .seed = 1, .events = 60, .functions = 5, .longest_batch = 1, .chunk_events = 30};

TEST(a_file_cut_at_any_byte_gives_a_prefix_and_says_so)
{
    int descriptor = write_file(small);
    struct digest whole;
    size_t last = SIZE_MAX;

    read_file(descriptor, &whole);
    for (off_t size = lseek(descriptor, 0, SEEK_END) - 1; size > 0; size--) {
        struct digest part;
        assert_int_equal(ftruncate(descriptor, size), 0);
        assert_false(read_file(descriptor, &part));

        size_t count = assert_is_prefix(&part, &whole);
        assert_true(last == SIZE_MAX ? count == THREADS * small.events
                                     : last - count <= small.chunk_events);
        last = count;
        free_digest(&part);
    }
    free_digest(&whole);
    close(descriptor);
}

static void flip(int descriptor, off_t offset)
{
    uint8_t byte;

    assert_int_equal(pread(descriptor, &byte, 1, offset), 1);
    byte ^= (uint8_t)(1U << offset % 8);
    assert_int_equal(pwrite(descriptor, &byte, 1, offset), 1);
}

TEST(a_flipped_byte_costs_one_chunk_and_is_reported)
{
    int descriptor = write_file(small);
    struct digest whole;

    read_file(descriptor, &whole);
    for (off_t offset = FILE_HEADER_SIZE; offset < lseek(descriptor, 0, SEEK_END); offset++) {
        struct digest damaged;
        size_t threads_changed = 0;

        flip(descriptor, offset);
        assert_false(read_file(descriptor, &damaged));
        flip(descriptor, offset);

        for (size_t i = 0; i < THREADS; i++)
            threads_changed += *vector_last(&damaged.threads[i]) != *vector_last(&whole.threads[i]);
        assert_true(threads_changed <= 1 && whole.calls - damaged.calls <= small.chunk_events);
        free_digest(&damaged);
    }
    free_digest(&whole);
    close(descriptor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_is_read_back_however_it_is_split),
        cmocka_unit_test(a_file_cut_at_any_byte_gives_a_prefix_and_says_so),
        cmocka_unit_test(a_flipped_byte_costs_one_chunk_and_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
