#include "decode/perf_script/line.h"

#include "decode/imported/line_reader.h"

#include <ctype.h>

#define HEXADECIMAL "0123456789abcdef"
#define UNKNOWN_SYMBOL "[unknown]"
#define LONGEST_ADDRESS 16
#define PERIOD_WIDTH 10

/* A command has at most 15 characters, so the time and the event are among the first words. */
#define MOST_WORDS 16

struct script_word {
    char *start;
    char *end;
};

static struct script_word next_word(char *text)
{
    char *start = line_skip_blanks(text);

    return (struct script_word){start, start + strcspn(start, LINE_BLANKS)};
}

static bool parse_number(struct script_word word, uint64_t *number)
{
    return line_take_number(&word.start, number) && word.start == word.end;
}

/* SECONDS.FRACTION: */
static bool parse_time(struct script_word word, uint64_t *time)
{
    char *next = word.start;
    uint64_t seconds;
    if (!line_take_number(&next, &seconds) || seconds > INT64_MAX / SECOND || *next++ != '.' ||
        !isdigit((unsigned char)*next))
        return false;

    *time = seconds * SECOND;
    for (uint64_t unit = SECOND / 10; isdigit((unsigned char)*next); next++, unit /= 10)
        *time += (uint64_t)(*next - '0') * unit;
    return *next == ':' && next + 1 == word.end;
}

static bool is_event(struct script_word word)
{
    return word.end - word.start > 1 && word.end[-1] == ':' &&
           !text_after(word.start, "PERF_RECORD_");
}

/* A thread that the kernel did not name is -1. */
static bool take_id(char **cursor, uint64_t *id)
{
    bool is_negative = **cursor == '-';

    *cursor += is_negative;
    bool ok = line_take_number(cursor, id);
    *id = is_negative ? 0 : *id;
    return ok;
}

/* TID or PID/TID */
static bool parse_thread(struct script_word word, struct script_header *header)
{
    uint64_t pid = 0;
    uint64_t tid;
    if (!take_id(&word.start, &tid))
        return false;

    if (*word.start == '/') {
        word.start++;
        pid = tid;
        if (!take_id(&word.start, &tid))
            return false;
    }
    if (word.start != word.end)
        return false;

    header->pid = pid;
    header->tid = tid;
    return true;
}

/* The processor, the letters of `-F misc`, and the date and time of `-F tod`. */
static bool may_follow_thread(struct script_word word)
{
    size_t length = (size_t)(word.end - word.start);

    return (*word.start == '[' && word.end[-1] == ']' && isdigit((unsigned char)word.start[1])) ||
           strspn(word.start, "KUHGgMESp") == length ||
           (isdigit((unsigned char)*word.start) && strspn(word.start, "0123456789-:.") == length &&
            strspn(word.start, "0123456789") < length);
}

/* From the words that come before the time, the period and the event. */
static void take_thread(const struct script_word *words, size_t count, struct script_header *header)
{
    size_t thread = count;

    while (thread > 1 && may_follow_thread(words[thread - 1]))
        thread--;
    if (thread && parse_thread(words[thread - 1], header))
        count = thread - 1;
    else if (count && *words[count - 1].start == '[' && may_follow_thread(words[count - 1]))
        count--;

    if (count) {
        header->command = words[0].start;
        *words[count - 1].end = '\0';
    }
}

static void take_event(struct script_word word, struct script_header *header)
{
    header->event = word.start;
    header->rest = word.end;
    word.end[-1] = '\0';
}

/* With no event after it, only its width tells a period from an address, which takes more room. */
static void take_after_time(char *text, struct script_header *header)
{
    struct script_word word = next_word(text);
    struct script_word following = next_word(word.end);

    header->rest = text;
    if (parse_number(word, &header->period) &&
        (is_event(following) || word.end - text < LONGEST_ADDRESS)) {
        header->has_period = true;
        header->rest = word.end;
        word = following;
    }
    if (is_event(word))
        take_event(word, header);
}

/* With no time before it, only its width tells a period from a thread. */
static bool take_period(const char *line, const struct script_word *words, size_t count,
                        struct script_header *header)
{
    const char *start = count > 1 ? words[count - 2].end : line;

    header->has_period = count && words[count - 1].end - start >= PERIOD_WIDTH &&
                         parse_number(words[count - 1], &header->period);
    return header->has_period;
}

bool script_parse_header(char *line, enum script_sign sign, struct script_header *header)
{
    struct script_word words[MOST_WORDS];
    size_t count = 0;

    *header = (struct script_header){0};
    for (struct script_word word = next_word(line); *word.start; word = next_word(word.end)) {
        if (sign == SIGN_TIME && parse_time(word, &header->time)) {
            header->has_time = true;
            take_after_time(word.end, header);
            take_thread(words, count, header);
            return true;
        }
        if (sign == SIGN_EVENT && is_event(word)) {
            count -= take_period(line, words, count, header);
            take_event(word, header);
            take_thread(words, count, header);
            return true;
        }
        if (count == MOST_WORDS)
            return false;
        words[count++] = word;
    }

    if (sign != SIGN_THREAD || !count)
        return false;
    if (take_period(line, words, count, header))
        count--;
    else if (!parse_thread(words[count - 1], header) && !may_follow_thread(words[count - 1]))
        return false;

    header->rest = line + strlen(line);
    take_thread(words, count, header);
    return true;
}

static bool is_address(struct script_word word)
{
    size_t length = strspn(word.start, HEXADECIMAL);

    return length && length <= LONGEST_ADDRESS && word.start + length == word.end;
}

/*
 * The parenthesis that opens the module, or null. Both a path and a C++ symbol may have more of
 * them, but a symbol's list of parameters has no blank before it.
 */
static char *find_module(char *text)
{
    char *end = text + strlen(text);
    size_t depth = 0;
    if (end == text || end[-1] != ')')
        return NULL;

    for (char *next = end; next-- > text;) {
        depth += *next == ')';
        if (*next == '(' && !--depth)
            return next == text || next[-1] == ' ' ? next : NULL;
    }
    return NULL;
}

static void cut_offset(char *symbol)
{
    char *plus = strrchr(symbol, '+');
    const char *digits = plus ? text_after(plus, "+0x") : NULL;

    if (digits && *digits && !digits[strspn(digits, HEXADECIMAL)])
        *plus = '\0';
}

/* The end of `SYMBOL+0xOFFSET` or of `[unknown]`; or null. */
static char *find_symbol_end(char *symbol)
{
    if (text_after(symbol, UNKNOWN_SYMBOL " "))
        return symbol + strlen(UNKNOWN_SYMBOL);

    for (char *plus = symbol; (plus = strstr(plus, "+0x")); plus++) {
        char *digits = plus + strlen("+0x");
        char *end = digits + strspn(digits, HEXADECIMAL);
        if (end > digits && *end == ' ')
            return end;
    }
    return NULL;
}

/* With no call chain, fields such as registers and branch stacks follow on the frame's line. */
static void cut_later_fields(char *symbol)
{
    static const char *const labels[] = {" ABI:", " ilen: ", " insn: "};

    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        char *label = strstr(symbol, labels[i]);
        if (label)
            *label = '\0';
    }

    char *end = find_symbol_end(symbol);
    if (end && text_after(end, " (")) {
        size_t depth = 1;
        for (end += strlen(" ("); *end && depth; end++)
            depth = depth + (*end == '(') - (*end == ')');
    }
    if (end && *end == ' ')
        *end = '\0';
}

bool script_parse_frame(char *line, struct script_frame *frame)
{
    struct script_word address = next_word(line);
    if (!is_address(address))
        return false;

    char *symbol = line_skip_blanks(address.end);
    cut_later_fields(symbol);

    char *module = find_module(symbol);
    *frame = (struct script_frame){strtoull(address.start, NULL, 16)};

    if (module) {
        module[strlen(module) - 1] = '\0';
        frame->is_inlined = strcmp(module + 1, "inlined") == 0;
        frame->module = frame->is_inlined ? NULL : module + 1;
        module[module == symbol ? 0 : -1] = '\0';
    }
    cut_offset(symbol);
    frame->symbol = *symbol ? symbol : NULL;
    return true;
}

/*
 * perf gives an address 16 columns, so it is the last number that has about so much room. But one
 * that ends the line after a whole frame is the field phys_addr.
 */
bool script_parse_last_frame(char *rest, struct script_frame *frame)
{
    char *found = NULL;
    char *before = rest;

    for (struct script_word word = next_word(rest); *word.start; word = next_word(word.end)) {
        bool follows_frame = found && !*word.end && before[-1] == ')';
        if (is_address(word) && word.end - before >= LONGEST_ADDRESS && !follows_frame)
            found = word.start;
        before = word.end;
    }
    if (!found && !find_module(rest))
        return false;
    return script_parse_frame(found ? found : rest, frame);
}
