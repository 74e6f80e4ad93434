/*
 * An lcov tracefile, from exact counts of instructions. A line ran as often as its busiest
 * instruction, added up over the functions that have a copy of it.
 */
#include "analysis/annotate/hot_spots.h"
#include "base/escape.h"
#include "base/string_map.h"
#include "symbols/symbolizer.h"
#include "views/export/export.h"

#include <elf.h>
#include <inttypes.h>

#define LARGEST_FUNCTION (16 * MEBIBYTE)

struct covered_function {
    const char *name;
    uint32_t line;
    uint64_t calls;
};

struct covered_file {
    char *path;
    struct map lines; /* 1 + their runs, by number */
    VECTOR(struct covered_function) functions;
};

struct line_coverage {
    struct string_map indexes; /* 1 + a file's */
    VECTOR(struct covered_file) files;
};

/* The spots of one function, which are sorted by offset. */
struct spot_range {
    const struct hot_spot *first;
    const struct hot_spot *end;
};

static struct sink *listen_for_blocks(const struct export_job *job)
{
    struct hot_spots *spots = memory_new(struct hot_spots);
    (void)job;

    hot_spots_start(spots);
    return &spots->sink;
}

static void free_blocks(struct sink *listener)
{
    struct hot_spots *spots = CONTAINER_OF(listener, struct hot_spots, sink);

    hot_spots_free(spots);
    free(spots);
}

static uint64_t index_of_file(struct line_coverage *coverage, const char *path)
{
    uint64_t *index = string_map_at(&coverage->indexes, path);

    if (!*index)
        *index = 1 + vector_push(&coverage->files, (struct covered_file){text_copy(path)});
    return *index - 1;
}

/* How often the instruction that holds each byte ran. The caller frees it. */
static uint64_t *count_bytes(struct spot_range spots, uint64_t size)
{
    uint64_t *runs = memory_zeroed(size + 1, sizeof(*runs));

    for (const struct hot_spot *spot = spots.first; spot < spots.end && spot->offset < size;
         spot++) {
        runs[spot->offset] += spot->samples;
        runs[MIN((uint64_t)spot->offset + spot->span, size)] -= spot->samples;
    }
    for (uint64_t i = 1; i < size; i++)
        runs[i] += runs[i - 1];
    return runs;
}

static void cover_function(struct line_coverage *coverage, struct image *image,
                           const struct symbol *symbol, struct spot_range spots)
{
    struct source_place definition = image_place_of_function(image, symbol->address);
    AUTO_FREE char *file = definition.file;
    if (!file || !symbol->size || symbol->size > LARGEST_FUNCTION)
        return;

    AUTO_FREE uint64_t *runs = count_bytes(spots, symbol->size);
    AUTO_FREE struct map busiest = {0}; /* 1 + runs, by file and line */
    uint64_t step = image->machine == EM_X86_64 || image->machine == EM_386 ? 1 : 2;

    for (uint64_t offset = 0; offset < symbol->size; offset += step) {
        struct source_place place = image_place_at(image, symbol->address + offset);
        uint64_t key = place.file ? index_of_file(coverage, place.file) << 32 | place.line : 0;

        if (place.file && runs[offset] >= map_get(&busiest, key))
            map_put(&busiest, key, 1 + runs[offset]);
        free(place.file);
    }
    map_each(slot, &busiest) {
        struct map *lines = &vector_reach(&coverage->files, slot->key >> 32)->lines;
        uint32_t line = (uint32_t)slot->key;
        map_put(lines, line, MAX(map_get(lines, line), 1) + slot->value - 1);
    }

    size_t index = index_of_file(coverage, file);
    vector_push(&coverage->files.items[index].functions,
                (struct covered_function){symbol->name, definition.line, runs[0]});
}

static struct spot_range spots_of(const struct hot_spots *spots, uint64_t function)
{
    return (struct spot_range){
        spots->spots.items + vector_count_leading(spot, &spots->spots, spot->function < function),
        spots->spots.items + vector_count_leading(spot, &spots->spots, spot->function <= function),
    };
}

static void cover_module(struct line_coverage *coverage, const struct export_job *job,
                         uint32_t module, struct image *image)
{
    const struct hot_spots *spots = CONTAINER_OF(job->listener, struct hot_spots, sink);
    AUTO_FREE struct map ids = {0}; /* 1 + a function's, by its address */

    vector_each(function, &job->catalog->functions) {
        if (function->module == module && function->name && !function->is_inlined)
            map_put(&ids, function->address,
                    1 + (uint64_t)(function - job->catalog->functions.items));
    }
    vector_each(symbol, &image->symbols) {
        uint64_t id = map_get(&ids, symbol->address);
        cover_function(coverage, image, symbol,
                       id && spots->spots.count ? spots_of(spots, id - 1) : (struct spot_range){0});
    }
}

static int compare_lines(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static int compare_files(const void *left, const void *right)
{
    return strcmp(((const struct covered_file *)left)->path,
                  ((const struct covered_file *)right)->path);
}

static void write_functions(const struct covered_file *file, FILE *output)
{
    size_t hit = 0;

    vector_each(function, &file->functions) {
        AUTO_FREE char *name = escape_text(function->name, ESCAPE_PLAIN);

        fprintf(output, "FN:%" PRIu32 ",%s\nFNDA:%" PRIu64 ",%s\n", function->line, name,
                function->calls, name);
        hit += function->calls > 0;
    }
    fprintf(output, "FNF:%zu\nFNH:%zu\n", file->functions.count, hit);
}

static void write_file(const struct covered_file *file, FILE *output)
{
    AUTO_FREE char *path = escape_text(file->path, ESCAPE_PLAIN);
    AUTO_FREE id_list lines = {0};
    size_t hit = 0;

    map_each(slot, &file->lines)
        vector_push(&lines, (uint32_t)slot->key);
    vector_sort(&lines, compare_lines);

    fprintf(output, "TN:\nSF:%s\n", path);
    write_functions(file, output);
    vector_each(line, &lines) {
        uint64_t runs = map_get(&file->lines, *line) - 1;
        fprintf(output, "DA:%" PRIu32 ",%" PRIu64 "\n", *line, runs);
        hit += runs > 0;
    }
    fprintf(output, "LF:%zu\nLH:%zu\nend_of_record\n", lines.count, hit);
}

static bool write_lcov(const struct export_job *job, struct error *error)
{
    struct line_coverage coverage = {0};
    struct catalog *catalog = job->catalog;

    if (!(job->type->capabilities & (HAS_BLOCKS | HAS_BLOCK_TOTALS))) {
        error_set(error, ERROR_UNSUPPORTED, "coverage needs every instruction that ran");
        return error_advise(error,
                            "record with `sonde record qemu` or `pt`, and without --summary; "
                            "or read a complete list of addresses with --exact");
    }

    hot_spots_finish(CONTAINER_OF(job->listener, struct hot_spots, sink));
    for (uint32_t module = 0; module < catalog->modules.count; module++) {
        struct error absence;
        struct image *image =
            image_cache_find(job->images, &catalog->modules.items[module], &absence);

        if (!image)
            diagnostics_warn(diagnostics_of(catalog), "export-binary-missing",
                             "{reason}, so its lines are left out", absence.cause);
        else if (image->elf && !image->is_packaged)
            cover_module(&coverage, job, module, image);
    }

    bool has_lines = coverage.files.count;
    vector_sort(&coverage.files, compare_files);
    vector_each(file, &coverage.files) {
        if (file->lines.count)
            write_file(file, job->file);
        free(file->path);
        map_free(&file->lines);
        vector_free(&file->functions);
    }
    vector_free(&coverage.files);
    string_map_free(&coverage.indexes);

    if (has_lines)
        return true;
    error_set(error, ERROR_NOT_FOUND, "no binary that ran has source lines");
    return error_advise(error, "build it with -g, and pass it with --elf if it has moved");
}

const struct exporter lcov_exporter = {
    .name = "lcov",
    .summary = "which lines and functions ran, for genhtml and coverage services",
    .wants_blocks = true,
    .listen = listen_for_blocks,
    .free_listener = free_blocks,
    .write = write_lcov,
};
