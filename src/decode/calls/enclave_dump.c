/* A file of the bytes that an enclave copied out of its private buffer. */
#include "decode/calls/unpack.h"
#include "decode/table.h"
#include "file/transcode.h"
#include "os/files.h"

#include <endian.h>

/* The largest block, with its two keys. */
#define MOST_PIECE_WORDS 8192
#define NOTICE_WORDS 512
#define MOST_DUMP_THREADS 65536

struct piece {
    unsigned type;
    uint32_t number;
    size_t count;
    uint64_t words[MOST_PIECE_WORDS];
};

/* From one sonde_enclave_start() to the next. */
struct enclave_run {
    struct unpack_context context;
    struct counted_sites counted;
    VECTOR(struct unpacker *) threads;
    struct map threads_by_key;
    uint32_t next_number;
    uint64_t unreported;
    bool is_level;
    bool is_broken; /* a piece is missing, and what follows means nothing without it */
};

struct enclave_dump {
    struct stream stream;
    const struct format_input *input;
    uint64_t offset;
    struct symbolizer *symbolizer;
    struct enclave_run *run; /* or null */
    uint64_t runs;
    uint64_t latest; /* the time of any event so far */
    struct piece piece;
    struct batcher batcher;
};

static bool recognise_dump(struct bytes start)
{
    return bytes_fixed(&start, sizeof(uint64_t)) == SONDE_PIECE_MAGIC;
}

static bool read_piece(struct enclave_dump *dump, uint64_t offset)
{
    struct piece *piece = &dump->piece;
    int descriptor = dump->input->descriptor;
    uint64_t head[SONDE_PIECE_OVERHEAD];
    if (file_read_at(descriptor, head, sizeof(head), offset) != sizeof(head) ||
        le64toh(head[0]) != SONDE_PIECE_MAGIC)
        return false;

    uint64_t header = le64toh(head[1]);
    piece->type = (uint8_t)header;
    piece->count = (uint32_t)header >> SONDE_PIECE_LENGTH_SHIFT;
    piece->number = (uint32_t)(header >> SONDE_PIECE_NUMBER_SHIFT);

    size_t size = piece->count * sizeof(uint64_t);
    if (piece->count > MOST_PIECE_WORDS ||
        file_read_at(descriptor, piece->words, size, offset + sizeof(head)) != (ssize_t)size)
        return false;

    dump->offset = offset + sizeof(head) + size;
    return true;
}

/* After damage, pieces may start at any byte. */
static bool find_piece(struct enclave_dump *dump)
{
    const uint64_t magic = htole64(SONDE_PIECE_MAGIC);
    uint8_t window[4096];

    while (!read_piece(dump, dump->offset)) {
        ssize_t got = file_read_at(dump->input->descriptor, window, sizeof(window), ++dump->offset);
        if (got < (ssize_t)sizeof(magic))
            return false;

        const uint8_t *found = memmem(window, (size_t)got, &magic, sizeof(magic));
        dump->offset += found ? (size_t)(found - window) : (size_t)got - sizeof(magic);
    }
    return true;
}

static void note_missing(struct diagnostics *diagnostics)
{
    diagnostics_add_gaps(
        diagnostics,
        MESSAGE("enclave-damaged", "some of the copied-out bytes are missing or damaged, and the "
                                   "rest of that run cannot be read"),
        "append all that sonde_enclave_copy_out() gives, in order, to one file for each enclave", 1,
        0);
}

static bool finish_batch(struct enclave_dump *dump, struct unpacker *unpacker, bool is_last,
                         struct error *error)
{
    return batcher_finish(&dump->batcher, is_last, error) &&
           counts_deliver(&unpacker->counts, &dump->run->counted, unpacker->id, is_last,
                          &dump->batcher, error);
}

static bool end_run(struct enclave_dump *dump, struct sink *sink, struct error *error)
{
    struct diagnostics *diagnostics = diagnostics_of(dump->stream.catalog);
    struct enclave_run *run = dump->run;
    bool ok = true;
    if (!run)
        return true;

    vector_each(thread, &run->threads) {
        struct unpacker *unpacker = *thread;
        if (ok && sink && unpacker->has_started) {
            batcher_begin(&dump->batcher, sink, unpacker->id, 0);
            if (!unpacker->has_ended)
                unpack_end(unpacker, EVENT_POP, &dump->batcher);
            ok = finish_batch(dump, unpacker, true, error);
        }
        unpacker_free(unpacker);
        free(unpacker);
    }

    if (run->unreported)
        unpack_note_loss(&run->context, run->unreported);
    if (!(run->is_level && run->context.processes.exits) && !run->is_broken) {
        diagnostics->is_cut = true;
        diagnostics_add_gaps(
            diagnostics,
            MESSAGE("enclave-cut", "the file ends before the enclave's recording does"),
            "call sonde_enclave_stop(), and then sonde_enclave_copy_out() until it returns 0; "
            "with the OP-TEE port, close the session",
            1, 0);
    }

    vector_free(&run->threads);
    map_free(&run->threads_by_key);
    counted_sites_free(&run->counted);
    unpack_context_free(&run->context);
    free(run);
    dump->run = NULL;
    return ok;
}

static void begin_run(struct enclave_dump *dump)
{
    static const struct exclusions none;

    dump->run = memory_new(struct enclave_run);
    dump->run->context.processes = (struct processes){
        .catalog = dump->stream.catalog,
        .images = dump->input->images,
        .symbolizer = dump->symbolizer,
        .exclusions = &none,
        .offline_start = dump->latest,
        .last_enclave = dump->runs++,
    };
    processes_start(&dump->run->context.processes);
    unpack_context_start(&dump->run->context);
    dump->run->context.probes_sites = &dump->run->counted;
    dump->run->context.loss.remedy = "copy out more often, or give the probe more memory";
}

static bool take_notice(struct enclave_run *run, const struct piece *piece)
{
    uint64_t words[NOTICE_WORDS] = {0};

    memcpy(words, piece->words, MIN(piece->count, NOTICE_WORDS) * sizeof(uint64_t));
    return processes_take_notice(&run->context.processes, (const void *)words, sizeof(words));
}

/* Null if the piece names no process. */
static struct unpacker *thread_of(struct enclave_run *run, const struct piece *piece)
{
    struct process *process = processes_find(&run->context.processes, piece->words[0]);
    struct unpacker *unpacker = map_get_pointer(&run->threads_by_key, piece->words[1]);
    if (piece->count < SONDE_PIECE_KEYS || !process)
        return NULL;

    if (!unpacker && run->threads.count < MOST_DUMP_THREADS) {
        unpacker = memory_new(struct unpacker);
        *unpacker = (struct unpacker){.context = &run->context, .process = process};
        vector_push(&run->threads, unpacker);
        map_put(&run->threads_by_key, piece->words[1], (uintptr_t)unpacker);
    }
    return unpacker;
}

static bool take_piece(struct enclave_dump *dump, struct sink *sink, struct error *error)
{
    const struct piece *piece = &dump->piece;
    struct enclave_run *run = dump->run;
    struct unpacker *unpacker = piece->type == SONDE_PIECE_WORDS ? thread_of(run, piece) : NULL;

    run->is_level = piece->type == SONDE_PIECE_LEVEL && piece->count;
    if (run->is_level)
        run->unreported = piece->words[0];

    bool is_homeless = piece->type == SONDE_PIECE_WORDS && !unpacker;
    if (is_homeless && run->threads.count == MOST_DUMP_THREADS)
        diagnostics_add_gaps(diagnostics_of(run->context.processes.catalog),
                             MESSAGE("thread-limit",
                                     "the run has more threads than the limit of {limit}",
                                     MOST_DUMP_THREADS),
                             "record a shorter run", 1, 0);
    else if (is_homeless || (piece->type == SONDE_PIECE_NOTICE && !take_notice(run, piece)))
        unpack_note_damage(&run->context);
    if (!unpacker)
        return true;

    batcher_begin(&dump->batcher, sink, unpacker->id, 0);
    unpack_words(unpacker, piece->words + SONDE_PIECE_KEYS, piece->count - SONDE_PIECE_KEYS,
                 &dump->batcher);
    dump->latest = MAX(dump->latest, unpacker->time);
    return finish_batch(dump, unpacker, false, error);
}

static enum step step_dump(struct stream *stream, struct sink *sink, struct error *error)
{
    struct enclave_dump *dump = CONTAINER_OF(stream, struct enclave_dump, stream);

    if (!find_piece(dump))
        return end_run(dump, sink, error) ? STEP_END : STEP_FAILED;
    if (dump->piece.number == 0 || !dump->run) {
        if (!end_run(dump, sink, error))
            return STEP_FAILED;
        begin_run(dump);
    }

    struct enclave_run *run = dump->run;
    if (!run->is_broken && dump->piece.number != run->next_number++) {
        run->is_broken = true;
        note_missing(diagnostics_of(stream->catalog));
    }
    return run->is_broken || take_piece(dump, sink, error) ? STEP_BUSY : STEP_FAILED;
}

static void close_dump(struct stream *stream)
{
    struct enclave_dump *dump = CONTAINER_OF(stream, struct enclave_dump, stream);

    end_run(dump, NULL, IGNORED_ERROR);
    symbolizer_free(dump->symbolizer);
    catalog_free(stream->catalog);
    free(dump);
}

static struct stream *open_dump(const struct format_input *input, struct error *error)
{
    struct catalog *catalog = catalog_create();
    catalog_add_type(catalog, track_type_timed(TRACK_CALLS, "calls", UNIT_NANOSECONDS, HAS_TRACE));
    struct enclave_dump *dump = memory_new(struct enclave_dump);

    dump->stream = (struct stream){.catalog = catalog, .step = step_dump, .close = close_dump};
    dump->input = input;
    dump->symbolizer = symbolizer_create(catalog, input->images);

    /* The unit and the phases come to light only as it is read, and filters need them first. */
    return transcode_and_reopen(&dump->stream, input->path, error);
}

const struct format enclave_dump_format = {
    .name = "enclave",
    .recognise = recognise_dump,
    .open = open_dump,
};
