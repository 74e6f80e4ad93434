#include "symbols/list.h"

#include "base/units.h"
#include "os/compressed.h"
#include "os/text_file.h"

#include <ctype.h>
#include <elf.h>
#include <inttypes.h>

#define LARGEST_LIST (512 * MEBIBYTE)

/* This and the next run for each of a kernel's 100,000 symbols, where strspn() would be slow. */
static char *skip_blanks(char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

static bool take_hex(char **cursor, size_t fewest_digits, uint64_t *value)
{
    char *digits =
        *cursor + ((*cursor)[0] == '0' && tolower((unsigned char)(*cursor)[1]) == 'x' ? 2 : 0);
    uint64_t number = 0;
    size_t length = 0;

    /* Bit 6 is set in the letters, whose low bits count from 1. */
    for (; isxdigit((unsigned char)digits[length]); length++)
        number = number << 4 | (uint64_t)((digits[length] & 0xf) + 9 * (digits[length] >> 6));

    char *next = skip_blanks(digits + length);
    if (length < fewest_digits || length > 16 || next == digits + length)
        return false;

    *value = number;
    *cursor = next;
    return true;
}

static enum symbol_rank rank_of(char type)
{
    switch (type) {
    case 'T':
        return RANK_GLOBAL;
    case 'W':
    case 'w':
        return RANK_WEAK;
    case 't':
    case 'i':
        return RANK_LOCAL;
    default:
        return RANK_BOUNDARY;
    }
}

/* kallsyms puts a module after the name, and `nm -l` a source line; demangling puts in spaces. */
static void cut_after_name(char *name)
{
    *strchrnul(name, '\t') = '\0';

    char *bracket = strstr(name, " [");
    if (bracket && !strchr(name, '(') && !strchr(bracket + 1, ' '))
        name[strcspn(name, " ")] = '\0';
}

/* ADDRESS [SIZE] TYPE NAME. A size is told from the types a to f by its length. */
static bool parse_line(char *line, struct symbol *symbol, char *type)
{
    *symbol = (struct symbol){0};
    if (!take_hex(&line, 1, &symbol->address))
        return false;
    take_hex(&line, 2, &symbol->size);

    *type = line[0];
    if (!isalpha((unsigned char)*type) && *type != '?')
        return false;
    char *name = skip_blanks(line + 1);
    if (name == line + 1 || !*name)
        return false;

    cut_after_name(name);
    symbol->name = name;
    symbol->rank = rank_of(*type);
    return true;
}

/* The linker's marks, and the section names that lists of Windows programs are full of. */
static bool is_no_function(const char *name)
{
    return text_after(name, ".text") ||
           (strstr(name, "etext") && strcmp(name + strspn(name, "_"), "etext") == 0);
}

/* On 32-bit Windows, the compiler puts an underscore before every name. */
static void drop_windows_underscores(struct image *image)
{
    if (!image_has_symbol(image, "_mainCRTStartup"))
        return;

    vector_each(symbol, &image->symbols)
        symbol->name += symbol->name[0] == '_' && symbol->name[1];
}

static bool check_symbols(const struct image *image, struct error *error)
{
    bool has_address = false;
    vector_each(symbol, &image->named)
        has_address = has_address || symbol->address;

    if (image->named.count && !has_address) {
        error_set(error, ERROR_MALFORMED, "every address in %s is zero", image->path);
        return error_advise(error, "the kernel hides them from ordinary users: copy /proc/kallsyms "
                                   "as root, or set kernel.kptr_restrict to 0");
    }
    if (!image->symbols.count) {
        error_set(error, ERROR_MALFORMED, "%s lists no functions", image->path);
        return error_advise(error, "expected lines of ADDRESS [SIZE] TYPE NAME, as `nm` prints "
                                   "for a binary that is not stripped");
    }
    return true;
}

struct image *symbol_list_parse(byte_buffer text, const char *path, struct error *error)
{
    if (text.count >= SELFMAG && memcmp(text.items, ELFMAG, SELFMAG) == 0) {
        vector_free(&text);
        error_set(error, ERROR_USAGE, "%s is an ELF file, not a symbol list", path);
        error_advise(error, "pass it with --elf");
        return NULL;
    }

    struct image *image = memory_new(struct image);
    image->path = text_copy(path);
    image->text = text;
    text_normalise(&image->text);

    char *cursor = (char *)image->text.items;
    text_mend_spaces(cursor);
    for (char *line; (line = text_next_line(&cursor));) {
        struct symbol symbol;
        char type;
        if (!parse_line(line, &symbol, &type) || *symbol.name == '$')
            continue;

        if (is_no_function(symbol.name))
            symbol.rank = RANK_BOUNDARY;

        /* Absolute and debugging symbols are numbers, not places. */
        vector_push(&image->named, symbol);
        if (!strchr("aANU", type))
            vector_push(&image->symbols, symbol);
    }
    symbol_table_finish(&image->symbols);
    drop_windows_underscores(image);

    /* A list rarely gives sizes, so running to the next symbol is not worth a remark. */
    vector_each(symbol, &image->symbols)
        symbol->is_inferred = false;

    if (check_symbols(image, error))
        return image;
    image_close(image);
    return NULL;
}

struct image *symbol_list_open(const char *path, struct error *error)
{
    byte_buffer text = {0};

    if (compressed_load(path, LARGEST_LIST, &text, error))
        return symbol_list_parse(text, path, error);
    vector_free(&text);
    return NULL;
}

void symbol_list_move(struct image *list, uint64_t offset)
{
    vector_each(symbol, &list->symbols)
        symbol->address += offset;
    vector_each(symbol, &list->named)
        symbol->address += offset;

    /* Some may have wrapped around. */
    symbol_table_finish(&list->symbols);
}

void symbol_list_extend(struct image *list, uint64_t end)
{
    struct symbol *last = vector_last(&list->symbols);

    vector_each(symbol, &list->named) {
        if (symbol->address > last->address || (symbol->address == last->address && symbol->size))
            return;
    }
    if (end > last->address)
        last->size = MAX(last->size, end - last->address);
}

void symbol_list_write(const struct image *list, byte_buffer *text)
{
    buffer_put(text, "\n", 1);
    vector_each(symbol, &list->symbols) {
        AUTO_FREE char *line = text_format("%016" PRIx64 " %016" PRIx64 " T %s\n", symbol->address,
                                           symbol->size, symbol->name);
        buffer_put(text, line, strlen(line));
    }
}
