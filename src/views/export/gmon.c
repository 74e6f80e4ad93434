/* GNU gmon.out, for one binary: histograms with a bin for every two bytes, and call arcs. */
#include "analysis/annotate/hot_spots.h"
#include "analysis/tree/call_graph.h"
#include "base/units.h"
#include "symbols/image_cache.h"
#include "views/export/export.h"
#include "views/render/output.h"

#include <gelf.h>

#define BIN_BYTES 2
#define FULL_BIN UINT16_MAX
#define SPARE_SIZE 12
#define UNIT_NAME_SIZE 15
#define TAG_HISTOGRAM 0
#define TAG_ARC 1

/* Code further apart than this gets histograms of its own. */
#define WIDEST_HOLE 65536

struct bin {
    uint64_t address;
    uint64_t count;
};

struct writing {
    const struct export_job *job;
    struct call_graph graph;
    uint32_t module;
    size_t word_size;
    bool is_big_endian;

    VECTOR(struct bin) bins;
    uint32_t rate;
    const char *unit;
};

static struct sink *listen_for_gmon(const struct export_job *job)
{
    struct hot_spots *spots = memory_new(struct hot_spots);
    (void)job;

    hot_spots_start(spots);
    return &spots->sink;
}

static void free_spots(struct sink *listener)
{
    struct hot_spots *spots = CONTAINER_OF(listener, struct hot_spots, sink);

    hot_spots_free(spots);
    free(spots);
}

/* One that the user named; else a program before a library or the kernel; of equals, the busiest.
 */
static uint32_t choose_module(const struct writing *writing)
{
    const struct catalog *catalog = writing->job->catalog;
    AUTO_FREE double *amounts = memory_zeroed(catalog->modules.count + 1, sizeof(*amounts));
    uint32_t best = NO_MODULE;
    int best_rank = -1;

    for (size_t i = 0; i < writing->graph.graph.vertex_count; i++) {
        if (catalog->functions.items[i].module != NO_MODULE)
            amounts[catalog->functions.items[i].module] +=
                writing->graph.functions[i].self + (double)writing->graph.functions[i].calls;
    }
    for (uint32_t i = 0; i < catalog->modules.count; i++) {
        const struct module *module = &catalog->modules.items[i];
        bool is_program = module->path && module->path[0] != '[' && !strstr(module->path, ".so");
        int rank = amounts[i] > 0
                       ? 1 + is_program + 2 * !!image_cache_find_given(writing->job->images, module)
                       : 0;
        if (rank > best_rank || (rank == best_rank && amounts[i] > amounts[best])) {
            best = i;
            best_rank = rank;
        }
    }
    return best;
}

/* gprof takes the word size and byte order from the binary, so the file has to agree with it. */
static void choose_target(struct writing *writing)
{
    struct catalog *catalog = writing->job->catalog;
    struct error unused;
    const struct image *image =
        writing->module == NO_MODULE
            ? NULL
            : image_cache_find(writing->job->images, &catalog->modules.items[writing->module],
                               &unused);
    vector_each(given, &writing->job->images->given)
        image = image && image->elf ? image : *given;

    const char *identity = image && image->elf ? elf_getident(image->elf, NULL) : NULL;
    writing->word_size = identity && identity[EI_CLASS] == ELFCLASS32 ? 4 : 8;
    writing->is_big_endian = identity && identity[EI_DATA] == ELFDATA2MSB;
    if (!identity)
        diagnostics_warn(
            diagnostics_of(catalog), "export-layout-assumed",
            "written for a 64-bit little-endian program; for any other, pass it with --elf");
}

static bool is_kept(const struct writing *writing, uint32_t id)
{
    const struct function *function = &writing->job->catalog->functions.items[id];
    return function->module == writing->module &&
           (function->address || function->module != NO_MODULE);
}

/* A function may start at an odd address, in a bin that it shares with the one before. */
static void add_bin(struct writing *writing, uint32_t function, uint32_t offset, uint64_t count)
{
    uint64_t start = writing->job->catalog->functions.items[function].address;
    uint64_t address = MAX(start + (offset == NO_OFFSET ? 0 : offset), start + start % BIN_BYTES);

    if (count && is_kept(writing, function))
        vector_push(&writing->bins, (struct bin){address - address % BIN_BYTES, count});
}

static void bin_samples(struct writing *writing, const struct hot_spots *spots)
{
    const struct profile *profile = writing->job->profile;
    bool has_period = profile->type->weight_unit == UNIT_NANOSECONDS && profile->weight;

    writing->unit = has_period ? "seconds" : "samples";
    writing->rate =
        has_period ? (uint32_t)MIN(
                         (double)profile->samples * SECOND / (double)profile->weight + 0.5, SECOND)
                   : 1;
    vector_each(spot, &spots->spots)
        add_bin(writing, spot->function, spot->offset, spot->samples);
}

/* Returns what a bin's count stands for: as little as lets one bin hold the most. */
static double choose_period(struct writing *writing, double most)
{
    enum unit unit = writing->job->type->unit;
    bool is_time = unit == UNIT_NANOSECONDS;
    double period = 1;

    while (most / period > FULL_BIN && period < SECOND)
        period *= 10;
    writing->unit = is_time ? "seconds" : period > 1 ? "billions" : unit_name(unit);
    writing->rate = is_time || period > 1 ? (uint32_t)(SECOND / period) : 1;
    return period;
}

static double largest_self(const struct writing *writing)
{
    double most = 0;

    for (uint32_t i = 0; i < writing->graph.graph.vertex_count; i++)
        most = MAX(most, is_kept(writing, i) ? writing->graph.functions[i].self : 0);
    return most;
}

/* Bins of the mean period would keep the count, but round the lighter functions away. */
static void warn_of_rescaling(const struct writing *writing)
{
    uint64_t samples = writing->job->profile->samples;
    uint64_t counts = 0;

    vector_each(bin, &writing->bins)
        counts += bin->count;
    if (counts > samples)
        diagnostics_warn(diagnostics_of(writing->job->catalog), "export-periods-unequal",
                         "gmon.out has one period, so {count} samples of unequal periods became "
                         "{written} counts: shares hold, but intervals worked out from the file "
                         "are too narrow; --unit samples writes the samples unweighted",
                         samples, counts);
}

/* A histogram has one rate. What rounding takes from a spot goes to its function's next. */
static void bin_weights(struct writing *writing, struct hot_spots *spots)
{
    double period = choose_period(writing, largest_self(writing));
    double owed = 0;

    hot_spots_finish(spots);
    vector_each(spot, &spots->spots) {
        bool is_first = spot == spots->spots.items || spot[-1].function != spot->function;
        owed = (is_first ? 0 : owed) + (double)spot->weight / period;

        uint64_t count = (uint64_t)MIN(owed + 0.5, (double)INT64_MAX);
        add_bin(writing, spot->function, spot->offset, count);
        owed -= (double)count;
    }
    warn_of_rescaling(writing);
}

/* Measured time becomes samples at each function's start. */
static void bin_times(struct writing *writing)
{
    double period = choose_period(writing, largest_self(writing));

    for (uint32_t i = 0; i < writing->graph.graph.vertex_count; i++)
        add_bin(writing, i, NO_OFFSET, (uint64_t)(writing->graph.functions[i].self / period + 0.5));
}

static void put(const struct writing *writing, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        putc_unlocked((int)(value >> 8 * (writing->is_big_endian ? size - 1 - i : i) & 0xff),
                      writing->job->file);
}

/* Takes what fits from each bin. gprof adds up histograms of one range, so no count wraps. */
static bool put_histogram(const struct writing *writing, struct bin *first, const struct bin *last)
{
    char unit[UNIT_NAME_SIZE + 1] = {0};
    bool has_more = false;

    snprintf(unit, UNIT_NAME_SIZE, "%s", writing->unit);
    unit[UNIT_NAME_SIZE] = unit[0];
    put(writing, TAG_HISTOGRAM, 1);
    put(writing, first->address, writing->word_size);
    put(writing, last->address + BIN_BYTES, writing->word_size);
    put(writing, (last->address - first->address) / BIN_BYTES + 1, sizeof(uint32_t));
    put(writing, MAX(writing->rate, 1), sizeof(uint32_t));
    fwrite(unit, 1, sizeof(unit), writing->job->file);

    for (uint64_t address = first->address; first <= last; address += BIN_BYTES) {
        uint64_t count = 0;
        for (; first <= last && first->address == address; first++) {
            uint64_t taken = MIN(first->count, FULL_BIN - 1 - count);
            count += taken;
            first->count -= taken;
            has_more = has_more || first->count;
        }
        put(writing, count, sizeof(uint16_t));
    }
    return has_more;
}

static int compare_bins(const void *left, const void *right)
{
    return COMPARE(((const struct bin *)left)->address, ((const struct bin *)right)->address);
}

static void put_histograms(struct writing *writing)
{
    if (!writing->bins.count)
        vector_push(&writing->bins, (struct bin){0});
    vector_sort(&writing->bins, compare_bins);

    struct bin *first = writing->bins.items;
    vector_each(last, &writing->bins) {
        if (last != vector_last(&writing->bins) && last[1].address - last->address <= WIDEST_HOLE)
            continue;
        while (put_histogram(writing, first, last) && !ferror(writing->job->file))
            continue;
        first = last + 1;
    }
}

static void put_arcs(const struct writing *writing)
{
    const struct function *functions = writing->job->catalog->functions.items;

    for (size_t i = 0; i < writing->graph.edges.count; i++) {
        const struct edge *edge = &writing->graph.edges.items[i];
        uint64_t left = is_kept(writing, edge->from) && is_kept(writing, edge->to)
                            ? writing->graph.arcs.items[i].calls
                            : 0;

        for (; left && !ferror(writing->job->file); left -= MIN(left, UINT32_MAX)) {
            put(writing, TAG_ARC, 1);
            put(writing, functions[edge->from].address, writing->word_size);
            put(writing, functions[edge->to].address, writing->word_size);
            put(writing, MIN(left, UINT32_MAX), sizeof(uint32_t));
        }
    }
}

static void warn_of_the_rest(const struct writing *writing)
{
    struct catalog *catalog = writing->job->catalog;
    double rest = 0;

    for (uint32_t i = 0; i < writing->graph.graph.vertex_count; i++)
        rest += is_kept(writing, i) ? 0 : writing->graph.functions[i].self;
    if (rest > 0)
        diagnostics_warn(
            diagnostics_of(catalog), "export-one-binary",
            "gmon.out holds one binary, so {} outside {} are left out; pick another with --elf",
            figure_with_unit(rest, writing->job->type->unit).text,
            writing->module == NO_MODULE ? "it" : catalog->modules.items[writing->module].path);
}

/* gprof counts a function's calls by its arcs, and ignores an arc that starts in no function. */
static void warn_of_unplaced_calls(const struct writing *writing)
{
    const struct tree *tree = writing->job->profile->tree;
    struct catalog *catalog = writing->job->catalog;
    uint64_t calls = 0;

    vector_each(node, &tree->nodes) {
        const struct tree_node *parent =
            node->parent == NO_NODE ? node : &tree->nodes.items[node->parent];
        if (parent->parent != NO_NODE && catalog->functions.items[parent->function].is_placeholder)
            calls += is_kept(writing, node->function) ? node->calls : 0;
    }
    if (calls)
        diagnostics_warn(diagnostics_of(catalog), "export-calls-unplaced",
                         "gmon.out has no place for calls whose caller is not known, so it lacks "
                         "{count}; `sonde report --format gprof` has them",
                         calls);
}

static bool write_gmon(const struct export_job *job, struct error *error)
{
    struct writing writing = {.job = job};
    (void)error;

    call_graph_build(&writing.graph, job->profile);
    writing.module = choose_module(&writing);
    choose_target(&writing);
    if (periods_matter(job->type))
        bin_weights(&writing, CONTAINER_OF(job->listener, struct hot_spots, sink));
    else if (track_type_is_sampled(job->type))
        bin_samples(&writing, CONTAINER_OF(job->listener, struct hot_spots, sink));
    else
        bin_times(&writing);

    fputs("gmon", job->file);
    put(&writing, 1, sizeof(uint32_t));
    fwrite((char[SPARE_SIZE]){0}, 1, SPARE_SIZE, job->file);
    put_histograms(&writing);
    if (job->type->capabilities & HAS_CALL_COUNTS)
        put_arcs(&writing);
    warn_of_the_rest(&writing);
    warn_of_unplaced_calls(&writing);

    vector_free(&writing.bins);
    call_graph_free(&writing.graph);
    return true;
}

const struct exporter gmon_exporter = {
    .name = "gmon",
    .summary = "gmon.out for one binary, for gprof and its viewers",
    .is_binary = true,
    .listen = listen_for_gmon,
    .free_listener = free_spots,
    .write = write_gmon,
};
