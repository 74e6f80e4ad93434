#include "decode/callgrind/parse.h"

#include "os/text_file.h"

#include <ctype.h>

#define MOST_EVENTS 256
#define MOST_ARCS (2 * (size_t)MOST_FUNCTIONS)
#define NO_VERTEX UINT32_MAX
#define NO_ARC SIZE_MAX

/* What sonde's own exports call the root, and say if their counts of calls are made up. */
#define SONDE_ROOT "[all]"
#define SONDE_NO_COUNTS "Call counts: unknown"
#define SONDE_NOTE "Note: "

/* Each has its own numbers for compressed names. */
enum name_kind {
    NAME_OBJECT,
    NAME_FILE,
    NAME_FUNCTION,
    NAME_KINDS,
};

/* The texts are numbers from the parser's `texts`, or 0. */
struct callgrind_place {
    uint32_t names[NAME_KINDS];
};

struct callgrind_parser {
    struct line_reader *lines;
    struct importer *importer;
    struct callgrind_graph *graph;
    const char *wanted_event;

    struct string_map texts;
    struct map compressed[NAME_KINDS];
    struct string_map vertices; /* to 1 + a vertex */
    struct map arcs;            /* to 1 + an arc */

    size_t positions; /* how many numbers come before a line's costs */
    size_t column;    /* of the event among those costs */
    bool is_valgrinds;
    bool is_sondes;

    struct callgrind_place caller;
    struct callgrind_place callee;
    uint32_t current_file; /* the caller's, or that of code which is inlined in it */
    uint32_t vertex;       /* the caller's, or NO_VERTEX until it is needed */
    size_t pending_arc;    /* the next line has its cost; or NO_ARC */

    uint64_t sum;    /* of the costs since the last total */
    bool has_totals; /* after the last cost */
};

static bool refuse(struct callgrind_parser *parser, const char *reason)
{
    return importer_fail(parser->importer, ERROR_MALFORMED, "line %s %s",
                         units_count(parser->lines->number).text, reason);
}

static const char *text_of(const struct callgrind_parser *parser, uint32_t number)
{
    const char *text = number ? parser->texts.entries.items[number - 1].key : NULL;

    return text && *text && strcmp(text, "???") != 0 ? text : NULL;
}

/* "(12) name" gives a name its number, and "(12)" then stands for it. */
static uint32_t take_name(struct callgrind_parser *parser, enum name_kind kind, char *text)
{
    char *cursor = text + 1;
    uint64_t id;
    if (*text != '(' || !line_take_number(&cursor, &id) || *cursor != ')')
        return string_map_intern(&parser->texts, text);

    char *name = line_skip_blanks(cursor + 1);
    if (*name)
        map_put(&parser->compressed[kind], id, string_map_intern(&parser->texts, name));

    uint32_t number = (uint32_t)map_get(&parser->compressed[kind], id);
    if (!number)
        refuse(parser, "uses a number for a name that no earlier line gives");
    return number;
}

/* The length of `operator<<`, `->` or the like, whose signs are not brackets; or 0. */
static size_t length_of_operator(const char *text)
{
    const char *signs = text_after(text, "operator");

    if (signs)
        return (size_t)(signs - text) + strspn(signs, "<=>-");
    return text_after(text, "->") ? strlen("->") : 0;
}

/* Valgrind appends '2 for a level of recursion, and 'CALLER under --separate-callers. */
static size_t length_without_context(const char *name)
{
    size_t depth = 0;
    size_t length = 0;

    while (name[length] && (name[length] != '\'' || depth || !length)) {
        depth += name[length] == '<' || name[length] == '(';
        depth -= depth && (name[length] == '>' || name[length] == ')');
        length += MAX(length_of_operator(name + length), 1);
    }

    /* An expression in a template's arguments can still leave a bracket open. */
    const char *last = strrchr(name, '\'');
    bool has_level = last && last > name && last[1] && !last[1 + strspn(last + 1, "0123456789")];
    return !name[length] && has_level ? (size_t)(last - name) : length;
}

uint32_t callgrind_add_vertex(struct callgrind_graph *graph, uint32_t function)
{
    vector_push(&graph->selves, 0);
    return (uint32_t)vector_push(&graph->functions, function);
}

size_t callgrind_add_arc(struct callgrind_graph *graph, uint32_t caller, uint32_t callee)
{
    vector_push(&graph->calls, 0);
    vector_push(&graph->costs, 0);
    return vector_push(&graph->arcs, (struct edge){caller, callee});
}

static uint32_t vertex_at(struct callgrind_parser *parser, const struct callgrind_place *place)
{
    const uint32_t *names = place->names;
    const char *name = text_of(parser, names[NAME_FUNCTION]) ?: IMPORTER_UNKNOWN;
    const char *file = text_of(parser, names[NAME_FILE]);
    if (parser->is_sondes && strcmp(name, SONDE_ROOT) == 0)
        return CALLGRIND_ROOT;

    uint64_t *known = string_map_at_format(&parser->vertices, "%u %u %u", names[NAME_OBJECT],
                                           names[NAME_FILE], names[NAME_FUNCTION]);
    if (*known)
        return (uint32_t)*known - 1;
    if (parser->graph->functions.count >= MOST_FUNCTIONS)
        importer_fail(parser->importer, ERROR_LIMIT, "it has more than %s functions",
                      units_count(MOST_FUNCTIONS).text);

    AUTO_FREE char *plain =
        text_copy_bytes(name, parser->is_valgrinds ? length_without_context(name) : strlen(name));
    struct module module = {(char *)text_of(parser, names[NAME_OBJECT])};
    struct function function = {
        .name = plain,
        .module = importer_module(parser->importer, &module),
        .file = (char *)(file && text_after(file, "/./") ? file + strlen("/.") : file),
    };
    *known = 1 + (uint64_t)callgrind_add_vertex(parser->graph,
                                                importer_function(parser->importer, &function));
    return (uint32_t)*known - 1;
}

static uint32_t caller_of(struct callgrind_parser *parser)
{
    if (parser->vertex == NO_VERTEX)
        parser->vertex = vertex_at(parser, &parser->caller);
    return parser->vertex;
}

/* Decimal, or hexadecimal after 0x. */
static bool take_number(char **cursor, uint64_t *number)
{
    if (!text_after(*cursor, "0x"))
        return line_take_number(cursor, number);

    *number = strtoull(*cursor, cursor, 16);
    return true;
}

/* The event's cost among those on a line. The last ones may be left out, and are then 0. */
static bool take_cost(struct callgrind_parser *parser, char *text, uint64_t *cost)
{
    *cost = 0;
    for (size_t column = 0; *(text = line_skip_blanks(text)); column++) {
        bool is_negative = *text == '-';
        uint64_t number = 0;

        text += is_negative;
        if (*text == '.' && !is_negative)
            text++;
        else if (!take_number(&text, &number))
            return refuse(parser, "has a cost that is not a whole number, or is too large");
        if (*text && !isblank((unsigned char)*text))
            return refuse(parser, "has a cost that is not a whole number");

        if (column == parser->column && is_negative && number)
            return refuse(parser, "has a negative cost, which sonde cannot show");
        if (column == parser->column)
            *cost = number;
    }
    return true;
}

static void add_saturating(uint64_t *sum, uint64_t amount)
{
    *sum += MIN(amount, INT64_MAX - *sum);
}

static void take_cost_line(struct callgrind_parser *parser, char *text)
{
    struct callgrind_graph *graph = parser->graph;
    uint64_t cost;

    for (size_t i = 0; i < parser->positions; i++)
        text = line_skip_blanks(text + strcspn(text, LINE_BLANKS));
    if (!graph->events.count)
        refuse(parser, "has costs, but no line `events:` has said what they count");
    if (parser->importer->failed || !take_cost(parser, text, &cost))
        return;

    uint32_t vertex = caller_of(parser);
    if (parser->pending_arc != NO_ARC) {
        add_saturating(&graph->costs.items[parser->pending_arc], cost);
    } else if (vertex != CALLGRIND_ROOT && importer_add_to_total(parser->importer, cost)) {
        graph->selves.items[vertex] += cost;
        parser->sum += cost;
    }
    parser->pending_arc = NO_ARC;
    parser->has_totals = false;
}

/* A callee is in the caller's object and the current file, unless a line has just said otherwise.
 */
static void take_calls(struct callgrind_parser *parser, char *text)
{
    struct callgrind_graph *graph = parser->graph;
    uint32_t *names = parser->callee.names;
    uint64_t calls;
    if (!take_number(&text, &calls) || !names[NAME_FUNCTION]) {
        refuse(parser, "has calls with no count, or with no line `cfn=` before it");
        return;
    }

    names[NAME_OBJECT] = names[NAME_OBJECT] ?: parser->caller.names[NAME_OBJECT];
    names[NAME_FILE] = names[NAME_FILE] ?: parser->current_file;
    uint32_t caller = caller_of(parser);
    uint32_t callee = vertex_at(parser, &parser->callee);
    names[NAME_OBJECT] = names[NAME_FILE] = 0;

    uint64_t key = (uint64_t)caller << 32 | callee;
    if (callee == CALLGRIND_ROOT)
        refuse(parser, "calls " SONDE_ROOT ", which stands for no function");
    if (graph->arcs.count >= MOST_ARCS)
        importer_fail(parser->importer, ERROR_LIMIT, "it has more than %s arcs",
                      units_count(MOST_ARCS).text);
    if (!map_get(&parser->arcs, key))
        map_put(&parser->arcs, key, 1 + callgrind_add_arc(graph, caller, callee));

    parser->pending_arc = map_get(&parser->arcs, key) - 1;
    add_saturating(&graph->calls.items[parser->pending_arc], calls);
}

static void take_specification(struct callgrind_parser *parser, const char *key, char *value)
{
    uint32_t *caller = parser->caller.names;
    uint32_t *callee = parser->callee.names;

    if (strcmp(key, "fn") == 0) {
        caller[NAME_FUNCTION] = take_name(parser, NAME_FUNCTION, value);
        parser->vertex = NO_VERTEX;
        parser->current_file = caller[NAME_FILE];
    } else if (strcmp(key, "ob") == 0) {
        caller[NAME_OBJECT] = take_name(parser, NAME_OBJECT, value);
    } else if (strcmp(key, "fl") == 0) {
        parser->current_file = caller[NAME_FILE] = take_name(parser, NAME_FILE, value);
    } else if (strcmp(key, "fi") == 0 || strcmp(key, "fe") == 0) {
        parser->current_file = take_name(parser, NAME_FILE, value);
    } else if (strcmp(key, "cob") == 0) {
        callee[NAME_OBJECT] = take_name(parser, NAME_OBJECT, value);
    } else if (strcmp(key, "cfi") == 0 || strcmp(key, "cfl") == 0) {
        callee[NAME_FILE] = take_name(parser, NAME_FILE, value);
    } else if (strcmp(key, "cfn") == 0) {
        callee[NAME_FUNCTION] = take_name(parser, NAME_FUNCTION, value);
    } else if (strcmp(key, "calls") == 0) {
        take_calls(parser, value);
    } else if (strcmp(key, "jfi") == 0 || strcmp(key, "jfn") == 0) {
        /* Jumps have no costs, but their lines may give names their numbers. */
        take_name(parser, key[2] == 'i' ? NAME_FILE : NAME_FUNCTION, value);
    }
}

static text_list split_words(char *text)
{
    text_list words = {0};

    for (char *word; words.count <= MOST_EVENTS && (word = strsep(&text, LINE_BLANKS));) {
        if (*word)
            vector_push(&words, text_copy(word));
    }
    return words;
}

/* Each part of a file has such a line. The first one settles which event is read. */
static void take_events(struct callgrind_parser *parser, char *value)
{
    struct callgrind_graph *graph = parser->graph;
    text_list events = split_words(value);
    const char *wanted =
        graph->events.count ? graph->events.items[graph->event] : parser->wanted_event;

    if (!events.count || events.count > MOST_EVENTS)
        refuse(parser, "names no events, or more than 256");
    parser->column = wanted ? importer_find_event(parser->importer, &events, wanted) : 0;
    if (graph->events.count || !events.count) {
        text_list_free(&events);
        return;
    }

    graph->events = events;
    graph->event = parser->column;
}

static void take_totals(struct callgrind_parser *parser, char *value)
{
    uint64_t total;

    if (take_cost(parser, value, &total) && total != parser->sum)
        diagnostics_warn(diagnostics_of(parser->importer->stream.catalog),
                         "callgrind-total-differs",
                         "its lines add up to {count}, but it gives their total as {total}; some "
                         "may be missing or damaged",
                         parser->sum, total);
    parser->sum = 0;
    parser->has_totals = true;
}

static void take_header(struct callgrind_parser *parser, const char *key, char *value)
{
    if (strcmp(key, "events") == 0) {
        take_events(parser, value);
    } else if (strcmp(key, "positions") == 0) {
        text_list words = split_words(value);
        parser->positions = words.count;
        text_list_free(&words);
    } else if (strcmp(key, "totals") == 0) {
        take_totals(parser, value);
    } else if (strcmp(key, "creator") == 0) {
        parser->is_valgrinds = text_after(value, "callgrind-");
        parser->is_sondes = text_after(value, "sonde ");
    } else if (strcmp(key, "cmd") == 0 && *value) {
        metadata_set(metadata_of(parser->importer->stream.catalog), METADATA_COMMAND, "{line}",
                     value);
    } else if (strcmp(key, "desc") == 0 && parser->is_sondes) {
        parser->graph->lacks_call_counts |= strcmp(value, SONDE_NO_COUNTS) == 0;
        if (text_after(value, SONDE_NOTE))
            importer_pass_on_remark(parser->importer, value + strlen(SONDE_NOTE));
    } else if (strcmp(key, "version") == 0 && strtoul(value, NULL, 10) > 1) {
        refuse(parser, "gives a version of the format after 1, which is the last that sonde knows");
    }
}

/* Returns '=' for a specification, ':' for a header, and otherwise 0. */
static char separator_of(const char *line)
{
    size_t length = strspn(line, "abcdefghijklmnopqrstuvwxyz");

    if (!length || (line[length] != '=' && line[length] != ':'))
        return '\0';
    return line[length];
}

static bool is_cost_line(const char *line)
{
    return isdigit((unsigned char)*line) || *line == '+' || *line == '-' || *line == '*';
}

static void take_line(struct callgrind_parser *parser, char *line)
{
    char separator = separator_of(line);
    bool has_begun = parser->graph->events.count;
    if (!*line || *line == '#')
        return;

    if (!separator) {
        if (is_cost_line(line) && (has_begun || parser->caller.names[NAME_FUNCTION]))
            take_cost_line(parser, line);
        else if (has_begun)
            refuse(parser, "is not in the Callgrind format");
        return;
    }

    char *value = strchr(line, separator);
    *value++ = '\0';
    if (parser->pending_arc != NO_ARC)
        refuse(parser, "should have the cost of the calls on the line before it");
    else if (separator == '=')
        take_specification(parser, line, line_skip_blanks(value));
    else
        take_header(parser, line, line_skip_blanks(value));
}

bool callgrind_recognise(struct bytes start)
{
    struct line_reader reader = {0};
    bool has_events = false;
    bool is_sure = false;
    size_t strays = 0;

    line_reader_start_on(&reader, start);
    for (char *line; !is_sure && strays <= TITLE_LINES && (line = line_reader_next(&reader));) {
        line = line_skip_blanks(line);
        has_events = has_events || text_after(line, "events:");
        is_sure =
            strcmp(line, "# callgrind format") == 0 || (has_events && text_after(line, "fn="));
        strays += *line && *line != '#' && !separator_of(line);
    }
    line_reader_free(&reader);
    return is_sure;
}

static void judge_end(struct callgrind_parser *parser)
{
    struct diagnostics *diagnostics = diagnostics_of(parser->importer->stream.catalog);

    if (!parser->graph->events.count)
        importer_fail(parser->importer, ERROR_MALFORMED,
                      "it has no line `events:`, which every Callgrind file has");

    diagnostics->is_cut =
        parser->pending_arc != NO_ARC || (parser->is_valgrinds && !parser->has_totals);
    if (diagnostics->is_cut)
        diagnostics_warn(diagnostics, "file-cut",
                         "the file ends before its totals, so some functions are missing");
}

void callgrind_parse(struct line_reader *lines, const char *event, struct importer *importer,
                     struct callgrind_graph *graph)
{
    struct callgrind_parser parser = {
        lines, importer, graph, event, .positions = 1, .vertex = NO_VERTEX, .pending_arc = NO_ARC,
    };

    callgrind_add_vertex(graph, 0);
    for (char *line; !importer->failed && (line = line_reader_next(lines));) {
        /* Valgrind ends with its totals, so any other last line with no newline is only a part. */
        line = line_skip_blanks(line);
        if (!lines->lacks_newline || !parser.is_valgrinds || text_after(line, "totals:"))
            take_line(&parser, line);
    }
    if (line_reader_check(lines, &importer->error))
        judge_end(&parser);
    else
        importer->failed = true;

    string_map_free(&parser.texts);
    string_map_free(&parser.vertices);
    map_free(&parser.arcs);
    for (size_t kind = 0; kind < NAME_KINDS; kind++)
        map_free(&parser.compressed[kind]);
}

void callgrind_graph_free(struct callgrind_graph *graph)
{
    vector_free(&graph->functions);
    vector_free(&graph->selves);
    vector_free(&graph->arcs);
    vector_free(&graph->calls);
    vector_free(&graph->costs);
    text_list_free(&graph->events);
}
