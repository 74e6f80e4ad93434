#include "analysis/annotate/listing.h"

#include "base/string_map.h"
#include "base/units.h"
#include "os/files.h"
#include "os/text_file.h"
#include "symbols/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#define LARGEST_FUNCTION (16 * MEBIBYTE)
#define LARGEST_SOURCE (256 * MEBIBYTE)

static struct image *find_code(const struct catalog *catalog, const struct function *function,
                               struct image_cache *images, struct error *error)
{
    struct image *image = NULL;
    uint64_t offset;

    if (function->is_inlined) {
        error_set(error, ERROR_UNSUPPORTED, "%s was inlined, and has no code of its own",
                  function->name);
        error_advise(error, "annotate the function that `sonde callers` shows it in");
        return NULL;
    }

    const char *path =
        function->module == NO_MODULE ? NULL : catalog->modules.items[function->module].path;
    if (path && strcmp(path, GROUP_MODULE) == 0) {
        error_set(error, ERROR_UNSUPPORTED, "that is a group, and has no code of its own");
        error_advise(error, "annotate one of its members, without --group");
        return NULL;
    }

    if (function->module == NO_MODULE)
        error_set(error, ERROR_NOT_FOUND,
                  "sonde does not know which binary contains this function");
    else
        image = image_cache_find(images, &catalog->modules.items[function->module], error);

    struct bytes code = image && image->elf ? image_bytes_at(image, function->address, &offset)
                                            : bytes_over(NULL, 0);
    if (bytes_left(&code) && symbol_table_find(&image->symbols, function->address))
        return image;

    if (image && function->name && !function->address) {
        error_set(error, ERROR_UNSUPPORTED,
                  "cannot annotate %s: the profile has its name, but no addresses in it",
                  function->name);
        error_advise(error, "annotate needs a recording by sonde or a perf.data file, of code that "
                            "is in a binary");
        return NULL;
    }

    if (image)
        error_set(error, ERROR_NOT_FOUND, "%s lacks this function's code or its symbol",
                  image->path);
    error_prefix(error, "cannot annotate %s", function->name ? function->name : "an address");
    error_advise(error,
                 "pass the binary that ran with --elf or --sysroot; for the kernel, its vmlinux");
    return NULL;
}

/* With no build id, only its symbols and its date can show that a binary is another. */
static bool check_identity(struct catalog *catalog, const struct function *function,
                           const struct image *image, const struct image_cache *images,
                           struct error *error)
{
    const struct module *module = &catalog->modules.items[function->module];
    struct stat status;
    if (module->build_id.size || image->is_copy || image == image_cache_find_given(images, module))
        return true;

    const struct symbol *symbol = symbol_table_find(&image->symbols, function->address);
    AUTO_FREE char *name = name_demangle(symbol->name);
    bool is_there = !function->name ||
                    (symbol->address == function->address && strcmp(name, function->name) == 0);
    if (!is_there) {
        error_set(error, ERROR_MISMATCH,
                  "%s is not the binary that ran: it has no %s at 0x%" PRIx64, image->path,
                  function->name, function->address);
        return error_advise(error, "pass the one that did with --elf");
    }

    if (metadata_of(catalog)->written_at && !image->is_copy && stat(image->path, &status) == 0 &&
        status.st_mtime > metadata_of(catalog)->written_at)
        diagnostics_warn(diagnostics_of(catalog), "binary-newer",
                         "{path} is newer than the recording and has no build id, so this may not "
                         "be the code that ran; pass the binary that did with --elf",
                         image->path);
    return true;
}

/* Arm code has constants among it, which mapping symbols tell apart. */
static struct instruction decode_at(const struct image *image, struct disassembler *disassembler,
                                    struct bytes code, uint64_t address)
{
    if (!image->mapped_code.count || symbol_table_find(&image->mapped_code, address))
        return disassembler_decode(disassembler, code, address);

    bool is_halfword = address % 4 || symbol_table_find(&image->mapped_code, address + 2);
    struct instruction data = {.size = MIN(bytes_left(&code), is_halfword ? 2 : 4)};
    snprintf(data.text, sizeof(data.text), "(data) 0x%" PRIx64, bytes_fixed(&code, data.size));
    return data;
}

static bool disassemble(struct listing *listing, struct image *image, uint64_t start,
                        struct error *error)
{
    const struct symbol *symbol = symbol_table_find(&image->symbols, start);
    struct disassembler *disassembler = disassembler_create_at(image, start, error);
    if (!disassembler)
        return false;

    uint64_t offset;
    struct bytes code = image_bytes_at(image, start, &offset);
    code.end = code.next + MIN(MIN(bytes_left(&code), symbol->size), LARGEST_FUNCTION);

    for (uint64_t address = start; bytes_left(&code);) {
        struct listed_instruction listed = {address, decode_at(image, disassembler, code, address),
                                            .line = NO_LINE};
        const struct symbol *target =
            listed.instruction.target
                ? symbol_table_find(&image->symbols, listed.instruction.target)
                : NULL;

        listed.target_name = target && target != symbol ? target->name : NULL;
        vector_push(&listing->instructions, listed);
        bytes_take(&code, listed.instruction.size);
        address += listed.instruction.size;
    }
    disassembler_free(disassembler);
    return true;
}

static int compare_address(const void *key, const void *item)
{
    const struct listed_instruction *listed = item;
    uint64_t address = *(const uint64_t *)key;

    return address < listed->address ? -1 : address - listed->address >= listed->instruction.size;
}

static void place_spot(struct listing *listing, const struct hot_spot *spot, uint64_t amount)
{
    struct listed_instruction *first = listing->instructions.items;
    struct listed_instruction *end = first + listing->instructions.count;
    uint64_t address = first->address + spot->offset;
    struct listed_instruction *listed = spot->offset == NO_OFFSET
                                            ? NULL
                                            : bsearch(&address, first, listing->instructions.count,
                                                      sizeof(*first), compare_address);

    if (!listed) {
        listing->unplaced += amount;
        listing->count += amount;
        return;
    }
    do {
        listed->count += amount;
        listing->count += amount;
    } while (spot->is_block && ++listed < end && listed->address < address + spot->span);
}

static int compare_places(const void *left, const void *right, void *own_file)
{
    const struct source_place *a = left;
    const struct source_place *b = right;
    int order = strcmp(a->file, b->file);

    if (order && (strcmp(a->file, own_file) == 0 || strcmp(b->file, own_file) == 0))
        return strcmp(a->file, own_file) == 0 ? -1 : 1;
    return order ? order : COMPARE(a->line, b->line);
}

static uint64_t key_of(struct string_map *files, struct source_place place)
{
    return (uint64_t)string_map_intern(files, place.file) << 32 | place.line;
}

static void find_lines(struct listing *listing, struct image *image, const char *own_file)
{
    struct string_map files = {0};
    AUTO_FREE struct map indexes = {0};
    AUTO_FREE VECTOR(uint64_t) keys = {0}; /* by instruction */

    vector_each(listed, &listing->instructions) {
        struct source_place place = image_place_at(image, listed->address);
        vector_push(&keys, place.file ? key_of(&files, place) : 0);
        if (place.file && !map_get(&indexes, key_of(&files, place)))
            map_put(&indexes, key_of(&files, place),
                    1 + vector_push(&listing->lines, (struct listed_line){place}));
        else
            free(place.file);
    }

    if (listing->lines.count)
        qsort_r(listing->lines.items, listing->lines.count, sizeof(struct listed_line),
                compare_places, (void *)own_file);
    for (size_t i = 0; i < listing->lines.count; i++)
        map_put(&indexes, key_of(&files, listing->lines.items[i].place), 1 + i);

    for (size_t i = 0; i < keys.count && listing->lines.count; i++) {
        struct listed_instruction *listed = &listing->instructions.items[i];
        listed->line = (uint32_t)map_get(&indexes, keys.items[i]) - 1;
        if (listed->line != NO_LINE)
            listing->lines.items[listed->line].count += listed->count;
    }
    string_map_free(&files);
}

static void load_source(const char *file, const struct image *image, const char *sysroot,
                        struct catalog *catalog, byte_buffer *text)
{
    AUTO_FREE char *rooted = text_format("%s/%s", sysroot ? sysroot : "", file);
    struct stat source;
    struct stat binary;
    struct error unused;

    const char *path = sysroot && stat(rooted, &source) == 0 ? rooted : file;
    if (stat(path, &source) != 0 || !S_ISREG(source.st_mode) ||
        !file_load(path, LARGEST_SOURCE, text, &unused))
        diagnostics_warn(diagnostics_of(catalog), "source-unreadable",
                         "cannot read {path}, so its lines are shown by number", file);
    else if (stat(image->path, &binary) == 0 && source.st_mtime > binary.st_mtime)
        diagnostics_warn(diagnostics_of(catalog), "source-newer",
                         "{path} is newer than {binary}, so its lines may have moved", path,
                         image->path);
    text_normalise(text);
}

/* Returns the first line of another file. */
static struct listed_line *copy_texts(struct listed_line *line, const struct listed_line *end,
                                      const char *text)
{
    const char *file = line->place.file;

    for (uint32_t number = 1; line < end && strcmp(line->place.file, file) == 0; line++) {
        for (; *text && number < line->place.line; number++) {
            text += strcspn(text, "\n");
            text += *text == '\n';
        }

        const char *start = text + strspn(text, " \t");
        line->text = *text ? text_copy_bytes(start, strcspn(start, "\n")) : NULL;
        for (char *tab = line->text; tab && (tab = strchr(tab, '\t'));)
            *tab = ' ';
    }
    return line;
}

static void read_sources(struct listing *listing, const struct image *image, const char *sysroot,
                         struct catalog *catalog)
{
    if (!listing->lines.count) {
        diagnostics_warn(diagnostics_of(catalog), "no-source-lines",
                         "{path} has no source lines for this code; a compiler adds them with -g",
                         image->path);
        return;
    }

    const struct listed_line *end = listing->lines.items + listing->lines.count;
    for (struct listed_line *line = listing->lines.items; line < end;) {
        AUTO_FREE byte_buffer text = {0};
        load_source(line->place.file, image, sysroot, catalog, &text);
        line = copy_texts(line, end, (const char *)text.items);
    }
}

bool listing_make(struct listing *listing, uint32_t function, const struct hot_spots *spots,
                  struct catalog *catalog, struct image_cache *images, struct error *error)
{
    const struct function *entry = &catalog->functions.items[function];
    struct image *image = find_code(catalog, entry, images, error);

    *listing = (struct listing){.function = function};
    if (!image || !check_identity(catalog, entry, image, images, error) ||
        !disassemble(listing, image, entry->address, error))
        return false;
    if (!listing->instructions.count)
        return error_set(error, ERROR_UNSUPPORTED, "%s has no size in %s", entry->name,
                         image->path);

    vector_each(spot, &spots->spots) {
        if (spot->function != function)
            continue;
        place_spot(listing, spot, hot_spot_amount(spot, catalog));
        if (!spot->is_block && spot->span > 1)
            diagnostics_warn(diagnostics_of(catalog), "binned-samples",
                             "this file counts samples in bins of several bytes, so each bin is "
                             "shown at its first instruction");
    }

    find_lines(listing, image, entry->file ? entry->file : "");
    read_sources(listing, image, images->search.sysroot, catalog);
    return true;
}

void listing_free(struct listing *listing)
{
    vector_each(line, &listing->lines) {
        free(line->place.file);
        free(line->text);
    }
    vector_free(&listing->lines);
    vector_free(&listing->instructions);
}

struct result listing_query_lines(const struct listing *listing)
{
    struct result result = {0};

    vector_each(line, &listing->lines) {
        result_add_row(&result);
        result_put(&result, "file", NULL, cell_text(line->place.file));
        result_put(&result, "line", NULL, cell_id(line->place.line));
        result_put(&result, "text", NULL, cell_text(line->text));
        result_put(&result, "count", NULL, cell_count(line->count));
    }
    return result;
}

struct result listing_query_instructions(const struct listing *listing)
{
    struct result result = {0};

    vector_each(listed, &listing->instructions) {
        result_add_row(&result);
        result_put(&result, "address", NULL, cell_text(units_address(listed->address).text));
        result_put(&result, "text", NULL, cell_text(listed->instruction.text));
        result_put(&result, "line_index", NULL,
                   cell_if(listed->line != NO_LINE, cell_id(listed->line)));
        result_put(&result, "count", NULL, cell_count(listed->count));
    }
    return result;
}
