#include "os/compressed.h"

#include "base/units.h"
#include "os/files.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#define BLOCK_SIZE (128 * KIBIBYTE)
#define LONGEST_MAGIC 10
#define GZIP_WINDOW (16 + MAX_WBITS)

/* A file may have been compressed again on its way. One can also be made to hold itself. */
#define MOST_LAYERS 4

const char *const compressed_suffixes[] = {".gz", ".zst", ".zstd", NULL};

struct decompressor {
    z_stream gzip;
    ZSTD_DCtx *zstd;
    struct bytes input;
    uint8_t *output;     /* BLOCK_SIZE bytes */
    size_t produced;     /* by the last step */
    bool is_whole;       /* a member or a frame has ended, and no other has begun */
    const char *problem; /* with the data; or null */
};

/* Members may follow each other, and a tape or a block device pads the last with zeros. */
static void step_gzip(struct decompressor *state)
{
    z_stream *gzip = &state->gzip;
    struct bytes *input = &state->input;

    while (state->is_whole && bytes_left(input) && !*input->next)
        input->next++;
    if (state->is_whole && !bytes_left(input))
        return;

    gzip->next_in = (Bytef *)input->next;
    gzip->avail_in = (uInt)bytes_left(input);
    gzip->next_out = state->output;
    gzip->avail_out = BLOCK_SIZE;
    int result = inflate(gzip, Z_NO_FLUSH);

    input->next = gzip->next_in;
    state->produced = BLOCK_SIZE - gzip->avail_out;
    state->is_whole = result == Z_STREAM_END;
    if (state->is_whole)
        inflateReset(gzip);
    else if (result != Z_OK && result != Z_BUF_ERROR)
        state->problem = gzip->msg ? gzip->msg : zError(result);
}

static void step_zstd(struct decompressor *state)
{
    ZSTD_inBuffer input = {state->input.next, bytes_left(&state->input), 0};
    ZSTD_outBuffer output = {state->output, BLOCK_SIZE, 0};
    if (state->is_whole && !input.size)
        return;

    size_t result = ZSTD_decompressStream(state->zstd, &output, &input);
    state->input.next += input.pos;
    state->produced = output.pos;
    state->is_whole = result == 0;
    if (ZSTD_isError(result))
        state->problem = ZSTD_getErrorName(result);
}

struct method {
    const char *tool;
    const char *magic;                        /* a question mark is any byte */
    void (*step)(struct decompressor *state); /* null if it is only recognised */
};

static const struct method methods[] = {
    {"gzip", "\x1f\x8b\x08", step_gzip},  {"zstd", "\x28\xb5\x2f\xfd", step_zstd},
    {"zstd", "?\x2a\x4d\x18", step_zstd}, /* a skippable frame, which pzstd puts first */
    {"xz", "\xfd\x37zXZ", NULL},          {"bzip2", "BZh?1AY&SY", NULL},
    {"lz4", "\x04\x22\x4d\x18", NULL},
};

static const struct method *method_by_magic(const char start[LONGEST_MAGIC])
{
    for (const struct method *method = methods; method < methods + COUNT_OF(methods); method++) {
        size_t same = 0;
        while (method->magic[same] &&
               (method->magic[same] == '?' || method->magic[same] == start[same]))
            same++;
        if (!method->magic[same])
            return method;
    }
    return NULL;
}

static const struct method *method_of(int descriptor)
{
    char start[LONGEST_MAGIC] = {0};

    file_read_at(descriptor, start, sizeof(start), 0);
    return method_by_magic(start);
}

static bool copy_out(const struct method *method, struct decompressor *state, int from, int to,
                     const char *path, struct error *error)
{
    uint8_t *block = state->output + BLOCK_SIZE;
    uint64_t offset = 0;

    for (ssize_t got; !state->problem && (got = file_read_at(from, block, BLOCK_SIZE, offset));) {
        if (got < 0)
            return error_set_system(error, "cannot read %s", path);

        state->input = bytes_over(block, (size_t)got);
        do {
            state->produced = 0;
            method->step(state);
            if (!file_write_all(to, state->output, state->produced)) {
                error_set_system(error, "cannot unpack %s in %s", path, file_temporary_directory());
                return error_advise(error, "set TMPDIR to a folder with room");
            }
        } while (!state->problem && (bytes_left(&state->input) || state->produced));
        offset += (uint64_t)(state->input.next - block);
    }

    if (state->problem) {
        error_set(error, ERROR_MALFORMED, "%s has damaged %s data near byte %" PRIu64 ": %s", path,
                  method->tool, offset, state->problem);
        return error_advise(error, "copy it again, as a binary file");
    }
    if (state->is_whole)
        return true;

    error_set(error, ERROR_MALFORMED, "%s is cut short: its %s data breaks off at byte %" PRIu64,
              path, method->tool, offset);
    return error_advise(
        error,
        "copy it again; if it is a recording or text, `%s -dc FILE | sonde report -` "
        "reads what there is",
        method->tool);
}

static bool unpack(const struct method *method, int from, int to, const char *path,
                   struct error *error)
{
    struct decompressor state = {.zstd = ZSTD_createDCtx(), .output = memory_zeroed(2, BLOCK_SIZE)};
    bool ok = (state.zstd && inflateInit2(&state.gzip, GZIP_WINDOW) == Z_OK) ||
              error_set(error, ERROR_SYSTEM, "there is no memory to unpack %s with", path);

    /* For what `zstd --long` writes. */
    if (ok)
        ZSTD_DCtx_setParameter(state.zstd, ZSTD_d_windowLogMax,
                               ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    ok = ok && copy_out(method, &state, from, to, path, error);

    inflateEnd(&state.gzip);
    ZSTD_freeDCtx(state.zstd);
    free(state.output);
    return ok;
}

/* A profile's date tells whether a binary has changed since, and gzip and zstd both keep it. */
static void copy_dates(int from, int to)
{
    struct stat status;

    if (fstat(from, &status) == 0)
        futimens(to, (struct timespec[]){status.st_atim, status.st_mtim});
}

bool compressed_unpack(int *descriptor, const char *path, struct error *error)
{
    const struct method *method;

    for (int layer = 0; layer < MOST_LAYERS && (method = method_of(*descriptor)); layer++) {
        if (!method->step) {
            error_set(error, ERROR_UNSUPPORTED,
                      "%s is compressed with %s, and sonde reads only gzip and zstd", path,
                      method->tool);
            return error_advise(error, "unpack it first, as in `%s -dc FILE | sonde report -`",
                                method->tool);
        }

        int contents = file_open_temporary(error);
        if (contents < 0)
            return false;

        bool ok = unpack(method, *descriptor, contents, path, error);
        copy_dates(*descriptor, contents);
        close(ok ? *descriptor : contents);
        if (!ok)
            return false;
        *descriptor = contents;
    }
    return true;
}

static bool read_back(int descriptor, const char *path, size_t limit, byte_buffer *contents,
                      struct error *error)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return error_set_system(error, "cannot read %s", path);
    if ((uint64_t)status.st_size > limit)
        return error_set(error, ERROR_LIMIT, "%s unpacks to more than the limit of %s", path,
                         units_size(limit).text);

    contents->count = 0;
    return file_append_from(contents, descriptor, (size_t)status.st_size, 0) >= 0 ||
           error_set_system(error, "cannot read %s", path);
}

bool compressed_load(const char *path, size_t limit, byte_buffer *contents, struct error *error)
{
    char start[LONGEST_MAGIC] = {0};
    if (!file_load(path, limit, contents, error))
        return false;

    memcpy(start, contents->items, MIN(contents->count, sizeof(start)));
    if (!method_by_magic(start))
        return true;

    AUTO_CLOSE int copy = file_open_temporary(error);
    if (copy < 0)
        return false;

    bool ok = file_write_all(copy, contents->items, contents->count) ||
              error_set_system(error, "cannot unpack %s in %s", path, file_temporary_directory());
    if (ok && !compressed_unpack(&copy, path, error)) {
        /* The usual remedy is to pipe it in as the profile, which this file is not. */
        ok = error->number ? false : error_advise(error, "copy it again, or unpack it first");
    }
    return ok && read_back(copy, path, limit, contents, error);
}

size_t compressed_stem_length(const char *name)
{
    const char *dot = strrchr(name, '.');

    for (const char *const *suffix = compressed_suffixes; dot && *suffix; suffix++) {
        if (strcmp(dot, *suffix) == 0)
            return (size_t)(dot - name);
    }
    return strlen(name);
}
