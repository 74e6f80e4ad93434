#include "decode/optee/preamble.h"

#include "os/files.h"
#include "os/text_file.h"
#include "symbols/overlap.h"

#define TITLE "Function graph for TA: "
#define CORE_LINE "TEE load address @ "
#define MAGIC "FTRACE\0\1"
#define MAGIC_SIZE 8

/* The core's load address is that of this symbol, and only the core has the second. */
#define CORE_START "__text_start"
#define CORE_ONLY "tee_ta_open_session"

static const uint8_t *find(struct bytes bytes, const char *text, size_t size)
{
    return memmem(bytes.next, bytes_left(&bytes), text, size);
}

bool optee_recognise(struct bytes start)
{
    const uint8_t *title = find(start, TITLE, strlen(TITLE));

    return title && !memchr(start.next, 0, (size_t)(title - start.next));
}

/* "UUID @ HEX", with or without 0x. */
static bool parse_module(const char *text, struct optee_module *module)
{
    size_t length = strspn(text, "0123456789abcdefABCDEF-");
    if (length != OPTEE_UUID_LENGTH || strncmp(text + length, " @ ", 3) != 0)
        return false;

    memcpy(module->uuid, text, length);
    module->address = strtoull(text + length + 3, NULL, 16) & OPTEE_VALUE_MASK;
    return true;
}

static void parse_line(const char *line, struct optee_preamble *preamble)
{
    struct optee_module module = {0};
    const char *after_index = line[0] == '[' ? strstr(line, "] ") : NULL;

    if (text_after(line, TITLE) && parse_module(line + strlen(TITLE), &module)) {
        preamble->modules.items[0] = module;
    } else if (text_after(line, CORE_LINE)) {
        module.address = strtoull(line + strlen(CORE_LINE), NULL, 16) & OPTEE_VALUE_MASK;
        vector_push(&preamble->modules, module);
    } else if (after_index && strncmp(line, "[0]", 3) != 0 &&
               parse_module(after_index + 2, &module)) {
        vector_push(&preamble->modules, module);
    }
}

bool optee_parse_preamble(struct bytes start, struct optee_preamble *preamble, struct error *error)
{
    const uint8_t *magic = find(start, MAGIC, MAGIC_SIZE);
    if (!magic) {
        error_set(
            error, ERROR_UNSUPPORTED,
            "it has no binary trace: it is from before OP-TEE 3.22, or has been turned into text");
        return error_advise(error, "pass the ftrace-UUID.out that OP-TEE 3.22 or later wrote");
    }

    if (find(bytes_over(start.next, (size_t)(magic - start.next)), "\r\n", 2)) {
        error_set(error, ERROR_MALFORMED,
                  "its lines end in CRLF, so it was copied as text, which spoils its trace");
        return error_advise(error, "copy it again byte for byte, and not through a terminal");
    }

    AUTO_FREE byte_buffer text = {0};
    buffer_put(&text, start.next, strnlen((const char *)start.next, (size_t)(magic - start.next)));
    text_normalise(&text);

    preamble->size = (size_t)(magic - start.next) + MAGIC_SIZE;
    vector_reach(&preamble->modules, 0);
    for (char *cursor = (char *)text.items, *line; (line = text_next_line(&cursor));)
        parse_line(line, preamble);
    return true;
}

static bool place_by_name(struct optee_preamble *preamble, struct image *image)
{
    uint64_t start;
    bool is_core =
        image_address_of(image, CORE_ONLY, &start) && image_address_of(image, CORE_START, &start);
    bool is_placed = is_core;

    vector_each(module, &preamble->modules) {
        if (is_core && !module->uuid[0] && module != preamble->modules.items) {
            module->loaded = (struct load_bias){image, module->address - start};
        } else if (module->uuid[0] && strcasestr(path_base(image->path), module->uuid)) {
            module->loaded = (struct load_bias){image, module->address};
            is_placed = true;
        }
    }
    return is_placed;
}

void optee_place_modules(struct optee_preamble *preamble, const struct image_cache *images,
                         struct diagnostics *diagnostics)
{
    struct optee_module *application = preamble->modules.items;
    struct image *other = NULL;
    const struct image *rival = NULL;

    vector_each(image, &images->given) {
        if (place_by_name(preamble, *image))
            continue;

        if (!other)
            other = *image;
        else if (images_conflict(other, *image, 0))
            rival = *image;
    }

    if (!application->loaded.image && rival) {
        symbolizer_warn_of_rival(diagnostics, other, rival);
        other = NULL;
    }
    if (!application->loaded.image)
        application->loaded = (struct load_bias){other, application->address};
    if (!application->loaded.image)
        diagnostics_warn(diagnostics, WARNING_NO_SYMBOLS,
                         "functions are shown as addresses; pass {uuid}.elf with --elf",
                         application->uuid);
}

const struct load_bias *optee_load_bias_of(const struct optee_preamble *preamble, uint64_t address)
{
    const struct optee_module *best = preamble->modules.items;

    vector_each(module, &preamble->modules) {
        if (address - module->address < address - best->address)
            best = module;
    }
    return &best->loaded;
}
