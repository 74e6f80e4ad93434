#include "views/render/short_names.h"

#include "base/escape.h"

#include <ctype.h>

#define ELLIPSIS "..."
#define ELLIPSIS_WIDTH (sizeof(ELLIPSIS) - 1)

/* These bound the work that one name can take. Brackets that are deeper go together. */
#define DEEPEST_LEVEL 16
#define MOST_DIFFERENCES 8

struct known_name {
    char *text;
    char *ending;  /* its last two scopes without their brackets, which are the last to go */
    size_t shared; /* once sorted: the bytes that it starts with as the one before does */
};

/* A name that is being shortened. */
struct shortening {
    const char *text;
    size_t length;
    uint8_t *levels; /* by byte: how deep it is in brackets */
    bool *is_kept;   /* by byte: it is in a word that tells the name from another */
    id_list scopes;  /* where each but the first starts, outside all brackets */
};

static bool is_in_word(char byte)
{
    return isalnum((uint8_t)byte) || byte == '_' || (uint8_t)byte > 0x7f;
}

/* The length of "operator<<" and the like, whose signs are no brackets; or 0. */
static size_t operator_length(const char *text, size_t at)
{
    static const char *const signs[] = {"<=>", "<<=", ">>=", "->*", "()", "<<",
                                        ">>",  "<=",  ">=",  "->",  "<",  ">"};
    const char *rest = at && is_in_word(text[at - 1]) ? NULL : text_after(text + at, "operator");

    for (size_t i = 0; rest && i < COUNT_OF(signs); i++) {
        if (text_after(rest, signs[i]))
            return (size_t)(rest - (text + at)) + strlen(signs[i]);
    }
    return 0;
}

/* Rust's "<Type as Trait>::method" and "<impl Trait for Type>" hold the name, not its arguments. */
static bool opens_subject(const char *text, size_t at)
{
    return text[at] == '<' && (at == 0 || text_after(text + at, "<impl "));
}

/* Inside those, a type's own name says more than the path to it. */
static void demote_path(struct shortening *name, size_t colons)
{
    size_t start = colons;

    while (start && is_in_word(name->text[start - 1]))
        start--;
    memset(name->levels + start, 1, colons + 2 - start);
}

static void find_levels(struct shortening *name)
{
    const char *text = name->text;
    size_t depth = 0;
    bool is_in_subject = false;

    for (size_t at = 0; at < name->length;) {
        size_t size = text_after(text + at, "->") || text_after(text + at, "::")
                          ? 2
                          : MAX(operator_length(text, at), 1);
        bool closes = size == 1 && strchr(">)]", text[at]);
        bool opens = size == 1 && strchr("<([", text[at]);

        if (closes && depth)
            depth--;
        else if (closes)
            is_in_subject = false;
        memset(name->levels + at, (int)MIN(depth, DEEPEST_LEVEL), size);

        if (opens && !depth && opens_subject(text, at))
            is_in_subject = true;
        else if (opens)
            depth++;
        else if (size == 2 && text[at] == ':' && !depth && is_in_subject)
            demote_path(name, at);
        else if (size == 2 && text[at] == ':' && !depth)
            vector_push(&name->scopes, (uint32_t)(at + size));
        at += size;
    }
}

static struct shortening start_shortening(const char *text)
{
    size_t length = strlen(text);
    struct shortening name = {text, length, memory_zeroed(length + 1, sizeof(uint8_t)),
                              memory_zeroed(length + 1, sizeof(bool))};

    find_levels(&name);
    return name;
}

static void free_shortening(struct shortening *name)
{
    free(name->levels);
    free(name->is_kept);
    vector_free(&name->scopes);
}

static bool is_dropped(const struct shortening *name, size_t at, unsigned level, size_t start)
{
    return at < name->length && !name->is_kept[at] && (at < start || name->levels[at] >= level);
}

/* Without what is at this level or deeper, or before `start`. The caller frees it. */
static char *spell(const struct shortening *name, unsigned level, size_t start)
{
    char *spelt = memory_zeroed(name->length + 1, 1);
    size_t length = 0;

    for (size_t at = 0; at < name->length;) {
        size_t run = 0;
        while (is_dropped(name, at + run, level, start))
            run++;

        size_t size = MIN(MAX(run, 1), ELLIPSIS_WIDTH);
        memcpy(spelt + length, run > ELLIPSIS_WIDTH ? ELLIPSIS : name->text + at, size);
        length += size;
        at += MAX(run, 1);
    }
    return spelt;
}

static size_t start_of_ending(const struct shortening *name)
{
    return name->scopes.count < 2 ? 0 : name->scopes.items[name->scopes.count - 2];
}

static char *ending_of(const char *text)
{
    struct shortening name = start_shortening(text);
    char *ending = memory_zeroed(name.length + 1, 1);
    size_t length = 0;

    for (size_t at = start_of_ending(&name); at < name.length; at++) {
        if (!name.levels[at])
            ending[length++] = text[at];
    }
    free_shortening(&name);
    return ending;
}

void short_names_add(struct short_names *names, const char *name)
{
    vector_push(&names->known, (struct known_name){text_copy(name), ending_of(name)});
    names->is_sorted = false;
}

static int compare_known(const void *left, const void *right)
{
    const struct known_name *a = left;
    const struct known_name *b = right;
    int order = strcmp(a->ending, b->ending);

    return order ? order : strcmp(a->text, b->text);
}

static void sort_names(struct short_names *names)
{
    vector_sort(&names->known, compare_known);
    for (size_t i = 1; i < names->known.count; i++) {
        struct known_name *known = &names->known.items[i];

        known->shared = 0;
        while (known->text[known->shared] &&
               known->text[known->shared] == known[-1].text[known->shared])
            known->shared++;
    }
    names->is_sorted = true;
}

static int compare_offsets(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)right, *(const uint32_t *)left);
}

/* In sorted order, two names share the least of what each pair of neighbours between them does. */
static void add_differences(const struct short_names *names, size_t index, bool goes_up,
                            id_list *offsets)
{
    const struct known_name *known = names->known.items;
    size_t least = strlen(known[index].text);

    for (size_t i = index; least && (goes_up ? i + 1 < names->known.count : i > 0);) {
        size_t shared = goes_up ? known[++i].shared : known[i--].shared;
        if (strcmp(known[i].ending, known[index].ending) != 0)
            break;

        if (shared < least && !id_list_has(offsets, (uint32_t)shared))
            vector_push(offsets, (uint32_t)shared);
        least = MIN(least, shared);
    }
}

/* Where a name first differs from each that ends like it, last first. The caller frees the list. */
static id_list find_differences(struct short_names *names, const char *text)
{
    AUTO_FREE char *ending = ending_of(text);
    struct known_name sought = {(char *)text, ending};
    id_list offsets = {0};
    if (!names->known.count)
        return offsets;

    if (!names->is_sorted)
        sort_names(names);
    const struct known_name *found =
        bsearch(&sought, names->known.items, names->known.count, sizeof(sought), compare_known);
    if (!found)
        return offsets;

    add_differences(names, (size_t)(found - names->known.items), false, &offsets);
    add_differences(names, (size_t)(found - names->known.items), true, &offsets);
    vector_sort(&offsets, compare_offsets);
    return offsets;
}

/* Keeps the word at an offset; at a sign, the words that touch it. */
static void keep_word(struct shortening *name, size_t offset)
{
    size_t start = offset;
    size_t end = offset + 1;

    while (start && is_in_word(name->text[start - 1]))
        start--;
    while (end < name->length && is_in_word(name->text[end]))
        end++;
    memset(name->is_kept + start, true, end - start);
}

/* The fullest spelling that fits, or else the shortest. The caller frees it. */
static char *drop_parts(const struct shortening *name, size_t width)
{
    char *spelt = NULL;

    for (unsigned level = DEEPEST_LEVEL; level > 0; level--) {
        text_replace(&spelt, spell(name, level, 0));
        if (escape_width(spelt) <= width)
            return spelt;
    }

    size_t first = name->scopes.count - MIN(name->scopes.count, DEEPEST_LEVEL);
    for (size_t i = first; i + 1 < name->scopes.count && escape_width(spelt) > width; i++)
        text_replace(&spelt, spell(name, 1, name->scopes.items[i]));

    /* The last scope goes too, but not for a name like "run", which says little by itself. */
    if (escape_width(spelt) > width && name->scopes.count) {
        AUTO_FREE char *own = spell(name, 1, *vector_last(&name->scopes));
        if (escape_width(own) > width / 2)
            text_replace(&spelt, text_copy(own));
    }
    return spelt;
}

/* Keeps more of the end, where the function's own name is. */
static char *cut_middle(const char *text, size_t width)
{
    size_t room = width - MIN(width, ELLIPSIS_WIDTH);
    AUTO_FREE char *head = text_copy(text);
    AUTO_FREE char *before_tail = text_copy(text);

    escape_shorten(head, room / 3);
    escape_shorten(before_tail, escape_width(text) - (room - room / 3));
    return text_format("%s" ELLIPSIS "%s", head, text + strlen(before_tail));
}

char *short_names_fit(struct short_names *names, const char *text, size_t width)
{
    if (!width || escape_width(text) <= width)
        return text_copy(text);

    AUTO_FREE id_list differences = find_differences(names, text);
    struct shortening name = start_shortening(text);
    char *spelt = NULL;

    /* If not all of them fit, the last one tells it from the name that is most like it. */
    size_t kept = MIN(differences.count, MOST_DIFFERENCES);
    do {
        memset(name.is_kept, false, name.length);
        for (size_t i = 0; i < kept; i++)
            keep_word(&name, differences.items[i]);
        text_replace(&spelt, drop_parts(&name, width));
    } while (escape_width(spelt) > width && kept-- > 1);

    if (escape_width(spelt) > width)
        text_replace(&spelt, cut_middle(spelt, width));
    free_shortening(&name);
    return spelt;
}

char *short_names_fit_among(struct short_names *names, const struct catalog *catalog,
                            const char *name, size_t width)
{
    AUTO_FREE char *escaped = escape_text(name, ESCAPE_PLAIN);
    bool is_long = width && escape_width(escaped) > width;

    for (; is_long && names->functions < catalog->functions.count; names->functions++) {
        const char *other = catalog->functions.items[names->functions].name;
        AUTO_FREE char *text = other ? escape_text(other, ESCAPE_PLAIN) : NULL;
        if (text)
            short_names_add(names, text);
    }
    return short_names_fit(names, escaped, width);
}

void short_names_free(struct short_names *names)
{
    vector_each(known, &names->known) {
        free(known->text);
        free(known->ending);
    }
    vector_free(&names->known);
}
