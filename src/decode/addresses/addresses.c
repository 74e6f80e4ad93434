/* A text file of sampled addresses, one in hexadecimal on each line. See docs/mach.md. */
#include "base/map.h"
#include "decode/table.h"
#include "decode/whole_file.h"
#include "model/batcher.h"
#include "os/text_file.h"
#include "symbols/given_images.h"
#include "symbols/symbolizer.h"

#include <ctype.h>

/* What probe/mach/sampler.c writes besides addresses. */
#define MACH_BEGIN "# sonde mach 1 tick "
#define MACH_LOST "# lost "
#define MACH_END "# end"

/* A list with this line has every instruction that ran, and not samples of them. */
#define EXACT_LINE "# sonde exact"

#define LONGEST_ADDRESS 16

/* The most frames that perf gives a sample, unless it is told otherwise. */
#define DEEPEST_CHAIN 127
#define FEWEST_CHAINS 3

struct address_settings {
    bool is_exact;
};

static const struct option_spec address_options[] = {
    {"exact", 0, OPTION_FLAG, offsetof(struct address_settings, is_exact), NULL,
     "a list of addresses has every instruction that ran, and not samples"},
    {0},
};

struct address_counts {
    uint64_t address;
    uint64_t count;
    uint64_t nanoseconds;
};

struct address_list {
    VECTOR(struct address_counts) tallies;
    struct map indexes; /* from an address to 1 + its tally */
    uint64_t samples;
    uint64_t strays; /* lines that are neither an address nor a comment */
    uint64_t titles; /* those of them that come before any address */

    /* Runs of addresses that end in a blank line, as call chains do. */
    uint64_t groups;
    uint64_t group_size; /* of the one that is open */
    uint64_t indented;   /* addresses */
    uint64_t tabbed;

    bool is_exact;
    bool is_from_mach; /* then only what lies between its first and last lines counts */
    bool is_inside;
    bool is_cut;
    uint64_t tick;
    uint64_t overruns;
    uint64_t lost;
};

struct addresses {
    struct stream stream;
    struct address_list list;
    struct image_cache *images;
    bool has_ended;
};

static bool parse_address(const char *line, uint64_t *address)
{
    const char *digits = line + (strncasecmp(line, "0x", 2) == 0 ? 2 : 0);
    size_t length = strspn(digits, "0123456789abcdefABCDEF");
    const char *rest = digits + length + strspn(digits + length, " \t");

    *address = strtoull(digits, NULL, 16);
    return length && length <= LONGEST_ADDRESS && (!*rest || *rest == '#');
}

static void add_address(struct address_list *list, uint64_t address)
{
    size_t index =
        map_index(&list->indexes, address, &list->tallies, (struct address_counts){address});
    struct address_counts *tally = &list->tallies.items[index];

    tally->count++;
    tally->nanoseconds += list->tick;
    list->samples++;
}

static void take_line(struct address_list *list, const char *line)
{
    const char *begin = strstr(line, MACH_BEGIN);
    uint64_t address;

    if (begin) {
        list->is_cut = list->is_cut || list->is_inside;
        list->is_inside = true;
        list->tick = strtoull(begin + strlen(MACH_BEGIN), NULL, 10) * MICROSECOND;
    } else if (list->is_from_mach && !list->is_inside) {
        return;
    } else if (list->is_inside && strcmp(line, MACH_END) == 0) {
        list->is_inside = false;
    } else if (list->is_inside && text_after(line, MACH_LOST)) {
        list->overruns++;
        list->lost += strtoull(line + strlen(MACH_LOST), NULL, 10);
    } else if (strcmp(line, EXACT_LINE) == 0) {
        list->is_exact = true;
    } else if (parse_address(line, &address)) {
        add_address(list, address);
    } else if (*line && *line != '#') {
        list->strays++;
        list->titles += !list->samples;
    }
}

/* Whether the addresses are frames, with a blank line after each sample's. */
static bool looks_like_chains(const struct address_list *list)
{
    return !list->is_from_mach && list->groups && list->samples > list->groups + 1 &&
           list->samples <= (list->groups + 1) * DEEPEST_CHAIN;
}

/* perf prints a frame as a tab and 16 columns. An editor or a terminal may make that spaces. */
static bool is_perf_chains(const struct address_list *list)
{
    if (list->tabbed && list->tabbed >= list->samples && !list->is_from_mach)
        return true;
    return looks_like_chains(list) && list->groups > 1 && list->indented >= list->samples;
}

static void note_layout(struct address_list *list, const char *text)
{
    for (const char *line = text; *line;) {
        size_t indent = strspn(line, " \t");
        size_t length = strcspn(line, "\n");

        if (isxdigit((unsigned char)line[indent])) {
            list->group_size++;
            list->indented += indent > 0;
            list->tabbed += line[0] == '\t' && length == 1 + LONGEST_ADDRESS;
        } else if (strspn(line, " \t\r") == length) {
            list->groups += list->group_size > 0;
            list->group_size = 0;
        }
        line += length + (line[length] == '\n');
    }
}

/* Cuts up the text. */
static void parse_list(byte_buffer *text, struct address_list *list)
{
    text_normalise(text);
    text_mend_spaces((char *)text->items);

    char *cursor = (char *)text->items;
    char *last = strrchr(cursor, '\n');
    list->is_from_mach = strstr(cursor, MACH_BEGIN);

    /* A writer that was killed may have left half an address. */
    if (list->is_from_mach && last && last[1] != '#')
        last[1] = '\0';
    note_layout(list, cursor);
    for (char *line; (line = text_next_line(&cursor));)
        take_line(list, line);
    list->is_cut = list->is_cut || list->is_inside;
}

static void free_list(struct address_list *list)
{
    vector_free(&list->tallies);
    map_free(&list->indexes);
}

static bool recognise_addresses(struct bytes start)
{
    struct address_list list = {0};
    AUTO_FREE byte_buffer text = {0};

    buffer_put(&text, start.next, bytes_left(&start));
    parse_list(&text, &list);
    free_list(&list);

    /* Lines with semicolons are no title, but folded stacks. */
    uint64_t titles =
        memchr(start.next, ';', bytes_left(&start)) ? 0 : MIN(list.titles, TITLE_LINES);
    return list.is_from_mach || list.samples > 2 * (list.strays - titles);
}

static void add_runs(struct batcher *output, uint32_t offset, uint64_t count)
{
    uint64_t block[BLOCK_VALUES] = {[BLOCK_SIZE] = 1, [BLOCK_RUNS] = count};
    uint64_t summary[] = {[SUMMARY_SELF] = count};

    batcher_add_detailed(output, EVENT_BLOCK, offset, 0,
                         &(struct detail){DETAIL_BLOCK, block, COUNT_OF(block)});
    batcher_add_detailed(output, EVENT_SUMMARY, 0, 0,
                         &(struct detail){DETAIL_SUMMARY, summary, COUNT_OF(summary)});
}

static bool deliver(struct addresses *addresses, struct sink *sink, struct error *error)
{
    struct catalog *catalog = addresses->stream.catalog;
    struct symbolizer *symbolizer = symbolizer_create(catalog, addresses->images);
    AUTO_FREE struct batcher *output = memory_new(struct batcher);
    uint64_t unnamed = 0;

    batcher_begin(output, sink, 0, 0);
    vector_each(tally, &addresses->list.tallies) {
        /* Mach gives 0 for a tick that interrupted another interrupt. */
        uint32_t offset = NO_OFFSET;
        uint32_t id = !tally->address && addresses->list.is_from_mach
                          ? symbolizer_label(symbolizer, "[interrupt]")
                          : symbolizer_locate(symbolizer, tally->address, &offset);
        const struct function *function = &catalog->functions.items[id];
        uint64_t values[] = {[SAMPLE_COUNT] = tally->count,
                             [SAMPLE_WEIGHT] =
                                 tally->nanoseconds ? tally->nanoseconds : tally->count};

        unnamed += function->name ? 0 : tally->count;
        batcher_add(output, EVENT_PUSH, id, 0);
        if (addresses->list.is_exact)
            add_runs(output, offset, tally->count);
        else
            batcher_add_detailed(output, EVENT_SAMPLE, offset, 0,
                                 &(struct detail){DETAIL_SAMPLE, values, COUNT_OF(values)});
        batcher_add(output, EVENT_POP, 0, 0);
    }
    if (unnamed && !addresses->images->given.count)
        diagnostics_warn(diagnostics_of(catalog), WARNING_NO_SYMBOLS,
                         "functions are shown as addresses; pass each binary that ran with --elf, "
                         "or its `nm` listing with --symbols");
    else if (unnamed)
        diagnostics_warn(diagnostics_of(catalog), "samples-unnamed",
                         "{count} of {total} samples lie outside every known function: pass each "
                         "binary that ran with --elf, or its `nm` listing with --symbols",
                         unnamed, addresses->list.samples);

    bool ok = batcher_finish(output, true, error);
    symbolizer_free(symbolizer);
    return ok;
}

static enum step step_addresses(struct stream *stream, struct sink *sink, struct error *error)
{
    struct addresses *addresses = CONTAINER_OF(stream, struct addresses, stream);
    bool ok = addresses->has_ended || deliver(addresses, sink, error);

    addresses->has_ended = true;
    return ok ? STEP_END : STEP_FAILED;
}

static void close_addresses(struct stream *stream)
{
    struct addresses *addresses = CONTAINER_OF(stream, struct addresses, stream);

    free_list(&addresses->list);
    catalog_free(stream->catalog);
    free(addresses);
}

static struct catalog *describe(const struct address_list *list)
{
    struct catalog *catalog = catalog_create();
    struct track_type *type = catalog_add_type(
        catalog, list->is_exact ? track_type_timed(TRACK_INSTRUCTIONS, "addresses",
                                                   UNIT_INSTRUCTIONS, IS_EXACT | HAS_BLOCK_TOTALS)
                                : track_type_sampled("addresses", HAS_MASKABLE));
    catalog_add_track(catalog, (struct track){type}, &(struct thread){0});

    if (list->tick)
        type->weight_unit = UNIT_NANOSECONDS;
    if (list->overruns)
        diagnostics_add_gaps(diagnostics_of(catalog),
                             MESSAGE("sample-ring-overrun", "the kernel's ring of samples overran"),
                             "call sonde_mach_poll() at least as often as sonde_mach_period() says",
                             list->overruns, list->lost);
    if (list->strays)
        diagnostics_warn(diagnostics_of(catalog), "lines-skipped",
                         "{count} line{} with no address on {} passed over", list->strays,
                         units_plural(list->strays), list->strays == 1 ? "it was" : "them were");
    if (looks_like_chains(list) && list->groups >= FEWEST_CHAINS)
        diagnostics_warn(diagnostics_of(catalog), "addresses-grouped",
                         "the addresses come in groups, and each counts as a sample; if the groups "
                         "are call chains, keep only the first line of each");
    diagnostics_of(catalog)->is_cut = list->is_cut;
    if (list->is_cut)
        diagnostics_warn(
            diagnostics_of(catalog), "file-cut",
            "the list has no end: its program is still running, or did not call sonde_mach_stop()");
    return catalog;
}

static struct stream *open_addresses(const struct format_input *input, struct error *error)
{
    struct address_list list = {0};
    AUTO_FREE byte_buffer text = {0};

    if (!given_images_check_apart(input->images, error) || !whole_file_load(input, &text, error))
        return NULL;

    parse_list(&text, &list);
    if (!list.samples && !list.is_from_mach) {
        error_set(error, ERROR_MALFORMED, "%s lists no addresses", input->path);
        error_advise(error, "expected one in hexadecimal on each line, as in c1008c4a");
        return NULL;
    }

    const struct address_settings *settings = input->settings;
    list.is_exact = list.is_exact || (settings && settings->is_exact);
    if (list.is_exact && list.is_from_mach) {
        free_list(&list);
        error_set(error, ERROR_MISMATCH, "%s holds Mach's samples, which are not exact",
                  input->path);
        return NULL;
    }

    /* They cannot be read as stacks: perf prints a frame as an offset in a file that it omits. */
    if (is_perf_chains(&list)) {
        free_list(&list);
        error_set(error, ERROR_UNSUPPORTED,
                  "%s holds call chains from `perf script`, and not one address a sample",
                  input->path);
        error_advise(error, "read the perf.data itself, or print it with `perf script -G -F ip`");
        return NULL;
    }

    struct addresses *addresses = memory_new(struct addresses);
    addresses->stream = (struct stream){
        .catalog = describe(&list), .step = step_addresses, .close = close_addresses};
    addresses->list = list;
    addresses->images = input->images;
    return &addresses->stream;
}

static void warn_of_unused_exact(const void *settings, struct diagnostics *diagnostics)
{
    if (((const struct address_settings *)settings)->is_exact)
        diagnostics_warn(diagnostics, "option-unused",
                         "--exact has no effect: this is not a list of addresses");
}

const struct format addresses_format = {
    .name = "addresses",
    .options = address_options,
    .settings_size = sizeof(struct address_settings),
    .warn_of_unused_options = warn_of_unused_exact,
    .recognise = recognise_addresses,
    .open = open_addresses,
};
