/* The base64 that simple-pt's driver prints, with whatever a console or syslog has added. */
#include "decode/pt/formats/simple_pt.h"
#include "os/text_file.h"

#define ALPHABET "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
#define LOG_END "PT DUMP END"
#define LINE_LENGTH 76

struct logged_trace {
    uint32_t cpu;
    size_t start;           /* in the trace's memory */
    size_t prefix_words;    /* before the marker, which each line of data has too */
    bool has_hole;          /* just before `start` */
    const char *short_line; /* the latest that could be the last; or null */
};

/* Timestamps in brackets vary in their spaces, and so count for nothing. */
static size_t count_words(const char *text, const char *end)
{
    size_t count = 0;

    while ((text += strspn(text, " \t")) < end) {
        const char *close = strchr("[<", *text) ? strpbrk(text, "]>") : NULL;
        count += !close;
        text = close ? close + 1 : text + strcspn(text, " \t");
    }
    return count;
}

/* The base64 that ends a line, or null. */
static const char *data_of(const struct logged_trace *dump, const char *line)
{
    const char *end = line + strlen(line);
    const char *data = end;
    while (data > line && strchr(ALPHABET "=", data[-1]))
        data--;

    size_t length = (size_t)(end - data);
    bool stands_alone = data == line || strchr(" \t]>;", data[-1]);
    if (!stands_alone || !length || length % 4 || length > LINE_LENGTH)
        return NULL;
    return length == LINE_LENGTH || count_words(line, data) == dump->prefix_words ? data : NULL;
}

static void decode(const char *data, byte_buffer *bytes)
{
    uint32_t bits = 0;

    for (unsigned count = 0; *data && *data != '='; data++) {
        bits = bits << 6 | (uint32_t)(strchr(ALPHABET, *data) - ALPHABET);
        count += 6;
        if (count >= 8) {
            count -= 8;
            vector_push(bytes, (uint8_t)(bits >> count));
        }
    }
}

static void end_dump(struct pt_trace *trace, const struct logged_trace *dump)
{
    struct pt_buffer *buffer = pt_trace_buffer(trace, dump->cpu, PERF_NO_ID);

    if (dump->short_line)
        decode(dump->short_line, &trace->memory);
    if (trace->memory.count > dump->start)
        vector_push(&buffer->extents, (struct pt_extent){NULL, -1, dump->start,
                                                         trace->memory.count - dump->start, true});
}

/* As the console, journald and rsyslog put it. */
static bool tells_of_hole(const char *line)
{
    return strstr(line, "messages dropped") || strstr(line, "messages lost") ||
           (strstr(line, "Missed ") && strstr(line, " kernel messages"));
}

static void take_hole(struct pt_trace *trace, struct logged_trace *dump)
{
    diagnostics_warn(diagnostics_of(trace->catalog), "pt-log-lines-lost",
                     "the kernel log dropped lines of the dump");
    dump->short_line = NULL;
    dump->has_hole = dump->has_hole || trace->memory.count > dump->start;
    if (!dump->has_hole)
        return;

    end_dump(trace, dump);
    dump->start = trace->memory.count;
}

/* Returns at the line that ends it, or starts another; null if the log ends first. */
static char *take_dump(struct pt_trace *trace, const char *first, char **text)
{
    const char *marker = strstr(first, PT_LOG_START);
    const char *cpu = strstr(marker, "CPU ");
    struct logged_trace dump = {
        .cpu = cpu ? (uint32_t)strtoul(cpu + strlen("CPU "), NULL, 10) : 0,
        .start = trace->memory.count,
        .prefix_words = count_words(first, marker),
    };
    char *line;

    while ((line = text_next_line(text)) && !strstr(line, LOG_END) && !strstr(line, PT_LOG_START)) {
        if (tells_of_hole(line))
            take_hole(trace, &dump);

        const char *data = data_of(&dump, line);
        if (data && strlen(data) == LINE_LENGTH) {
            decode(data, &trace->memory);
            dump.short_line = NULL;
        } else if (data && !(dump.short_line && strchr(dump.short_line, '='))) {
            dump.short_line = data;
        }
    }

    if (!line || !strstr(line, LOG_END)) {
        dump.short_line = NULL;
        diagnostics_of(trace->catalog)->is_cut = true;
    }
    end_dump(trace, &dump);
    pt_trace_note_losses(diagnostics_of(trace->catalog), trace->loss_remedy,
                         dump.has_hole && trace->memory.count == dump.start);
    return line;
}

void pt_simple_take_log(struct pt_trace *trace, char *text)
{
    trace->loss_remedy = "boot with a larger log_buf_len, or take the log from a serial console";
    for (char *line = text_next_line(&text); line;)
        line = strstr(line, PT_LOG_START) ? take_dump(trace, line, &text) : text_next_line(&text);
}
