#include "instrument/invocation.h"

#include "base/units.h"
#include "os/files.h"

#include <ctype.h>

#define LARGEST_RESPONSE_FILE (64 * MEBIBYTE)
#define DEEPEST_RESPONSE_FILE 8

/* Each list has a blank before and after every word. */
static const char wrappers[] = " ccache sccache distcc icecc ";
static const char stops_early[] = " -E -M -MM -fsyntax-only --version --help -dumpversion "
                                  "-dumpfullversion -dumpmachine -dumpspecs ";
static const char stops_at_object[] = " -c -S -r --precompile ";
static const char take_a_value[] =
    " -o --output -x -I -D -U -L -l -T -u -z -e -B -A -MF -MT -MQ -MJ -include -imacros -isystem "
    "-idirafter "
    "-iquote -iprefix -isysroot -include-pch -Xlinker -Xassembler -Xpreprocessor -Xclang -mllvm "
    "--param -target --sysroot -specs -aux-info -dumpbase -dumpdir -wrapper ";
static const char choose_target[] = " -target --sysroot -isysroot -B -specs ";
static const char not_source[] = " .o .obj .a .so .lo .s .S .sx .bc .ld .lds .map ";

static bool is_among(const char *word, const char *list)
{
    size_t length = strlen(word);

    for (const char *found = list; length && (found = strstr(found + 1, word));) {
        if (found[-1] == ' ' && found[length] == ' ')
            return true;
    }
    return false;
}

/* Splits as gcc does: at blanks, with quotes and backslashes. Cuts the text up in place. */
static char *next_word(char **cursor)
{
    char *input = *cursor;
    while (isspace((unsigned char)*input))
        input++;
    if (!*input)
        return NULL;

    char *word = input;
    char *output = input;
    for (char quote = 0; *input && (quote || !isspace((unsigned char)*input)); input++) {
        if (*input == '\\' && input[1])
            *output++ = *++input;
        else if (*input == quote)
            quote = 0;
        else if (!quote && (*input == '"' || *input == '\''))
            quote = *input;
        else
            *output++ = *input;
    }
    *cursor = input + (*input != '\0');
    *output = '\0';
    return word;
}

static void expand_word(text_list *words, const char *word, unsigned depth)
{
    AUTO_FREE byte_buffer text = {0};

    if (word[0] == '@' && word[1] != '-' && depth < DEEPEST_RESPONSE_FILE &&
        file_load(word + 1, LARGEST_RESPONSE_FILE, &text, IGNORED_ERROR)) {
        vector_push(&text, '\0');
        char *cursor = (char *)text.items;
        for (char *inner; (inner = next_word(&cursor));)
            expand_word(words, inner, depth + 1);
    } else {
        vector_push(words, text_copy(word));
    }
}

struct argument_counts {
    const char *language; /* of the latest -x */
    size_t inputs;
    size_t headers;
    bool stops_early;
    bool stops_at_object;
    bool is_shared;
    bool links_libc;
};

static void take_input(struct invocation *invocation, struct argument_counts *counts,
                       const char *path)
{
    const char *suffix = strrchr(path_base(path), '.');
    bool by_suffix = !counts->language || strcmp(counts->language, "none") == 0;

    counts->inputs++;
    vector_push(&invocation->reading, text_copy(path));
    invocation->reads_standard_input |= strcmp(path, "-") == 0 || text_after(path, "/dev/");
    if (by_suffix) {
        counts->headers += suffix && is_among(suffix, " .h .hh .hpp .hxx .H ");
        invocation->has_source |= suffix && !is_among(suffix, not_source) && !strstr(path, ".so.");
    } else {
        counts->headers += strstr(counts->language, "header") != NULL;
        invocation->has_source |= !text_after(counts->language, "assembler");
    }
}

/* What follows is the path; or after -Wl, begins with it. Null for any other option. */
static const char *output_named_by(const char *option, const char *value)
{
    static const char *const prefixes[] = {"--output=", "-Wl,-o,", "-Wl,--output=", "-Wl,--output,",
                                           "-o"};

    if (is_among(option, " -o --output "))
        return value;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (text_after(option, prefixes[i]))
            return text_after(option, prefixes[i]);
    }
    return NULL;
}

static bool is_about_products(const char *option)
{
    return is_among(option, stops_at_object) || text_after(option, "-M") ||
           text_after(option, "-Wp,-M") || text_after(option, "-save-temps");
}

static void push_option(text_list *words, const char *option, const char *value)
{
    vector_push(words, text_copy(option));
    if (value)
        vector_push(words, text_copy(value));
}

static void take_option(struct invocation *invocation, struct argument_counts *counts,
                        const char *option, const char *value)
{
    counts->stops_early |= is_among(option, stops_early) || text_after(option, "-print-") ||
                           text_after(option, "--print-");
    counts->stops_at_object |= is_among(option, stops_at_object);
    counts->is_shared |= is_among(option, " -shared --shared ");
    invocation->is_static |= is_among(option, " -static --static -static-pie ");
    invocation->is_bare |= is_among(option, " -nostdlib -nolibc ");
    invocation->wants_gprof |= is_among(option, " -pg -p ");
    invocation->wants_lto |= text_after(option, "-flto") != NULL;
    invocation->has_own_hooks |=
        is_among(option, " -finstrument-functions -finstrument-functions-after-inlining ");
    counts->links_libc |= strcmp(option, "-lc") == 0;

    const char *output = output_named_by(option, value);
    if (!output && !is_about_products(option))
        push_option(&invocation->reading, option, value);

    if (output)
        text_replace(&invocation->output,
                     text_copy_bytes(output, strcspn(output, option[1] == 'W' ? "," : "")));
    else if (text_after(option, "-x"))
        counts->language = value ? value : option + 2;
    else if (text_after(option, "-l"))
        counts->inputs++;
    else if (is_among(option, " -fxray-instrument -fno-xray-instrument "))
        invocation->wants_xray = option[2] == 'x';
    else if (text_after(option, "-g") && !text_after(option, "-gno") && !text_after(option, "-gz"))
        invocation->has_debug_info = strcmp(option, "-g0") != 0;

    if (is_among(option, choose_target) || text_after(option, "--target=") ||
        text_after(option, "--sysroot=") || text_after(option, "--gcc-toolchain=") ||
        (text_after(option, "-m") && !value))
        push_option(&invocation->target, option, value);
}

void invocation_parse(struct invocation *invocation, char *const *command)
{
    *invocation = (struct invocation){0};
    while (command[1] && is_among(path_base(*command), wrappers))
        vector_push(&invocation->launcher, text_copy(*command++));
    vector_push(&invocation->launcher, text_copy(*command++));

    text_list words = {0};
    for (; *command; command++)
        expand_word(&words, *command, 0);

    struct argument_counts counts = {0};
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        bool has_value = is_among(word, take_a_value) && i + 1 < words.count;
        if (word[0] == '-' && word[1])
            take_option(invocation, &counts, word, has_value ? words.items[++i] : NULL);
        else
            take_input(invocation, &counts, word);
    }
    text_list_free(&words);

    /* libtool links a C++ library with -nostdlib, and then names the usual libraries itself. */
    invocation->is_bare &= !(counts.is_shared && counts.links_libc);
    if (counts.stops_early || !counts.inputs)
        invocation->product = PRODUCT_NOTHING;
    else if (counts.stops_at_object || counts.headers == counts.inputs)
        invocation->product = PRODUCT_OBJECT;
    else
        invocation->product = counts.is_shared ? PRODUCT_LIBRARY : PRODUCT_EXECUTABLE;
}

void invocation_free(struct invocation *invocation)
{
    text_list_free(&invocation->launcher);
    text_list_free(&invocation->target);
    text_list_free(&invocation->reading);
    free(invocation->output);
}
