/* The Callgrind format, version 1: each function's self cost, and the cost of each of its calls. */
#include "analysis/tree/call_edges.h"
#include "analysis/tree/flat.h"
#include "base/escape.h"
#include "base/string_map.h"
#include "config.h"
#include "views/export/export.h"

#include <inttypes.h>

/* Readers take a function's total from the calls to it, so the outermost need a caller too. */
#define ROOT_NAME "[all]"
#define UNKNOWN "???"

/* A name is given once with a number, and after that as the number alone. */
struct callgrind {
    const struct catalog *catalog;
    FILE *file;
    uint64_t current_file;
    struct string_map paths;
    struct map objects;
    struct map files;
    struct map functions;
};

static void put_name(FILE *file, const char *field, struct map *numbers, uint64_t key,
                     const char *name)
{
    bool is_new = !map_get(numbers, key);

    if (is_new)
        map_put(numbers, key, numbers->count + 1);
    fprintf(file, "%s=(%" PRIu64 ")", field, map_get(numbers, key));
    if (is_new) {
        fputc(' ', file);
        escape_put(file, name && *name ? name : UNKNOWN, ESCAPE_PLAIN);
    }
    fputc('\n', file);
}

/*
 * callgrind_annotate takes its working folder off the paths of fl= and not off those of cfi=, and
 * so would count a function twice. It does not know its folder in a path that starts with "/./".
 */
static void put_file(struct callgrind *out, const char *field, uint64_t key, const char *path)
{
    AUTO_FREE char *disguised = path && *path == '/' ? text_format("/.%s", path) : text_copy(path);

    put_name(out->file, field, &out->files, key, disguised);
}

/* Returns its line. */
static uint32_t put_function(struct callgrind *out, uint32_t index, bool is_callee)
{
    const struct function root = {.name = ROOT_NAME, .module = NO_MODULE};
    const struct function *function =
        index == NO_CALLER ? &root : &out->catalog->functions.items[index];
    const char *object =
        function->module == NO_MODULE ? NULL : out->catalog->modules.items[function->module].path;
    struct spare_name spare;

    put_name(out->file, is_callee ? "cob" : "ob", &out->objects, function->module, object);
    uint64_t file = string_map_intern(&out->paths, function->file);
    if (!is_callee || file != out->current_file)
        put_file(out, is_callee ? "cfi" : "fl", file, function->file);
    out->current_file = is_callee ? out->current_file : file;
    put_name(out->file, is_callee ? "cfn" : "fn", &out->functions, index,
             index == NO_CALLER ? root.name : catalog_function_name(out->catalog, index, &spare));
    return function->line;
}

static void put_header(const struct export_job *job)
{
    text_list notes = export_notes(job);

    fputs("# callgrind format\nversion: 1\ncreator: sonde " SONDE_VERSION "\ncmd: ", job->file);
    escape_put(job->file, job->title, ESCAPE_PLAIN);
    if (!(job->type->capabilities & HAS_CALL_COUNTS)) {
        fputs("\ndesc: Call counts: unknown", job->file);
        vector_push(&notes, text_copy("Calls were not counted, so each is given as 1."));
    }
    if (job->profile->is_adaptive)
        vector_push(&notes, text_copy("An arc whose calls are not known is given as 1, and "
                                      "[any path] makes the rest of its callee's calls."));
    vector_each(note, &notes) {
        fputs("\ndesc: Note: ", job->file);
        escape_put(job->file, *note, ESCAPE_PLAIN);
    }
    fprintf(job->file, "\npositions: line\nevents: %s\nsummary: %" PRIu64 "\n",
            unit_name(job->type->unit), job->profile->total);
    text_list_free(&notes);
}

static bool is_from_anywhere(const struct catalog *catalog, const struct call_edge *edge)
{
    return edge->caller != NO_CALLER && catalog->functions.items[edge->caller].is_placeholder;
}

/* An arc needs at least one call. Where it can, it takes that from those with no known caller. */
static void share_out_calls(call_edge_list *edges, const struct catalog *catalog)
{
    AUTO_FREE uint64_t *owed = memory_zeroed(catalog->functions.count + 1, sizeof(*owed));

    vector_each(edge, edges)
        owed[edge->callee] += !edge->calls && !is_from_anywhere(catalog, edge);
    vector_each(edge, edges) {
        if (is_from_anywhere(catalog, edge))
            edge->calls -= MIN(edge->calls, owed[edge->callee]);
    }
}

static bool write_callgrind(const struct export_job *job, struct error *error)
{
    struct callgrind out = {job->catalog, job->file};
    (void)error;

    AUTO_FREE row_list rows = flat_rows(job->profile, NO_NODE);
    AUTO_FREE call_edge_list edges = call_edges_of(job->profile);

    put_header(job);
    vector_each(row, &rows) {
        fputc('\n', job->file);
        uint32_t line = put_function(&out, row->function, false);
        fprintf(job->file, "%" PRIu32 " %" PRIu64 "\n", line, row->self);
    }

    /* After a count of 0, readers would take the cost for the caller's own. */
    share_out_calls(&edges, job->catalog);
    vector_each(edge, &edges) {
        if (!edge->calls && is_from_anywhere(job->catalog, edge))
            continue;

        fputc('\n', job->file);
        uint32_t from = put_function(&out, edge->caller, false);
        uint32_t to = put_function(&out, edge->callee, true);
        fprintf(job->file, "calls=%" PRIu64 " %" PRIu32 "\n%" PRIu32 " %" PRIu64 "\n",
                MAX(edge->calls, 1), to, from, edge->of_callee);
    }

    string_map_free(&out.paths);
    map_free(&out.objects);
    map_free(&out.files);
    map_free(&out.functions);
    return true;
}

const struct exporter callgrind_exporter = {
    .name = "callgrind",
    .summary = "for KCachegrind and callgrind_annotate",
    .write = write_callgrind,
};
