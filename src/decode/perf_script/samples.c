#include "decode/perf_script/samples.h"

#define RECORD_PREFIX "PERF_RECORD_"

/* Lines that need no item. */
#define SCRIPT_NOTHING SCRIPT_END

/* --show-lost-events and its kin print records between the samples. */
static enum script_item take_record(struct script_scanner *scanner, char *record)
{
    char *number = (char *)text_after(record, RECORD_PREFIX "LOST lost ");

    scanner->is_in_sample = false;
    return number && line_take_number(&number, &scanner->lost) ? SCRIPT_LOSS : SCRIPT_NOTHING;
}

static enum script_item begin_sample(struct script_scanner *scanner)
{
    scanner->is_in_sample = true;
    scanner->is_chained = false;
    scanner->has_times = scanner->has_times || scanner->header.has_time;
    scanner->has_frame_pending = script_parse_last_frame(scanner->header.rest, &scanner->frame);
    return SCRIPT_SAMPLE;
}

/* With `-F ip,sym`, call chains have no line before them. */
static enum script_item take_frame(struct script_scanner *scanner)
{
    bool is_first = !scanner->is_in_sample;

    if (is_first)
        scanner->header = (struct script_header){0};
    scanner->is_chained = scanner->is_in_sample = true;
    scanner->has_frame_pending = is_first;
    return is_first ? SCRIPT_SAMPLE : SCRIPT_FRAME;
}

/*
 * A command such as "dd" looks like an address, and a symbol may look like an event. So the time
 * decides where there is one, and the indentation where there is not.
 */
static enum script_item take_line(struct script_scanner *scanner, char *line)
{
    char *text = line_skip_blanks(line);
    char *record = strstr(text, RECORD_PREFIX);
    bool is_indented = text != line;

    /* A thread's name may start with the sign of a comment, but perf's own have a blank next. */
    if (*line == '#' && line[1] != ' ' && script_parse_header(line, SIGN_TIME, &scanner->header))
        return begin_sample(scanner);
    if (!*text || *line == '#') {
        scanner->is_in_sample = scanner->is_in_sample && *text;
        return SCRIPT_NOTHING;
    }
    if (record && *line != '\t')
        return take_record(scanner, record);
    if (*line != '\t' && script_parse_header(line, SIGN_TIME, &scanner->header))
        return begin_sample(scanner);

    bool may_be_frame =
        scanner->has_times
            ? scanner->is_in_sample
            : *line == '\t' || (is_indented && scanner->is_in_sample && !strstr(line, ": "));
    if (may_be_frame && script_parse_frame(line, &scanner->frame))
        return take_frame(scanner);

    if (!scanner->has_times &&
        (script_parse_header(line, SIGN_EVENT, &scanner->header) ||
         (!is_indented && script_parse_header(line, SIGN_THREAD, &scanner->header))))
        return begin_sample(scanner);

    /* Fields such as srcline are printed under a frame. */
    return is_indented && scanner->is_in_sample ? SCRIPT_NOTHING : SCRIPT_STRAY;
}

enum script_item script_next(struct script_scanner *scanner)
{
    if (scanner->has_frame_pending) {
        scanner->has_frame_pending = false;
        return SCRIPT_FRAME;
    }

    for (char *line; (line = line_reader_next(&scanner->lines));) {
        enum script_item item = take_line(scanner, line);
        if (item != SCRIPT_NOTHING)
            return item;
    }
    return SCRIPT_END;
}
