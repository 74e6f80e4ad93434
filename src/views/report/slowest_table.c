#include "views/render/trust.h"
#include "views/render/values.h"
#include "views/report/slowest.h"

#include <inttypes.h>

#define SHOWN_CALLEES 5
#define SHOWN_CALLERS 4
#define INDENT "            "

struct slowest_table {
    const struct catalog *catalog;
    enum unit unit;
    const struct output *output;
};

static struct figure figure_of(const struct slowest_table *table, uint64_t amount)
{
    return figure_amount((double)amount, table->unit);
}

/* As --time takes it. */
static struct figure figure_of_moment(const struct slowest_table *table, uint64_t time)
{
    struct figure figure;

    if (table->unit == UNIT_NANOSECONDS)
        snprintf(figure.text, sizeof(figure.text), "%" PRIu64 ".%09" PRIu64 "s", time / SECOND,
                 time % SECOND);
    else
        snprintf(figure.text, sizeof(figure.text), "%" PRIu64 "%s", time, unit_name(table->unit));
    return figure;
}

static const char *remark_on(const struct slow_call *call)
{
    if (call->ending == EVENT_POP && !call->result)
        return call->has_start ? "  (or longer: its end was not seen)"
                               : "  (or longer: neither end was seen)";
    if (!call->has_start)
        return "  (or longer: its start was not seen)";
    return call->ending == EVENT_UNWIND ? "  (did not return)" : "";
}

static void print_heading(const struct slowest_table *table, const struct slow_call *call)
{
    AUTO_FREE char *arguments = values_describe(call->arguments);
    AUTO_FREE char *result = values_describe_result(call->result);
    struct spare_name spare;

    output_line(
        table->output, INK_STRONG, "%10s  %s%s%s%s%s", figure_of(table, call->duration).text,
        catalog_function_name(table->catalog, call->function, &spare), arguments ? arguments : "",
        result ? " " : "", result ? result : "", remark_on(call));
}

static void print_place(const struct slowest_table *table, const struct slow_call *call)
{
    const struct catalog *catalog = table->catalog;
    AUTO_FREE char *thread =
        catalog_thread_label(catalog, catalog->tracks.items[call->track].thread, false);
    AUTO_FREE char *callers = NULL;
    size_t count = call->callers.count;
    struct spare_name spare;

    for (size_t i = 0; i < MIN(count, SHOWN_CALLERS); i++)
        text_append(&callers, " < ",
                    catalog_function_name(catalog, call->callers.items[count - 1 - i], &spare));
    if (count > SHOWN_CALLERS)
        text_append(&callers, " < ", "...");

    output_line(table->output, INK_FAINT, INDENT "at %s..%s in %s",
                figure_of_moment(table, call->start).text, figure_of_moment(table, call->end).text,
                thread);
    if (callers)
        output_line(table->output, INK_FAINT, INDENT "from %s", callers);
}

static void add_part(const struct slowest_table *table, char **parts, const char *what,
                     uint64_t time)
{
    AUTO_FREE char *part = text_format("%s %s", what, figure_of(table, time).text);

    if (time)
        text_append(parts, ", ", part);
}

static void print_states(const struct slowest_table *table, const struct slow_call *call)
{
    AUTO_FREE char *parts = NULL;

    if (call->knows_blocked)
        add_part(table, &parts, "running", call->duration - call->blocked - call->preempted);
    add_part(table, &parts, "blocked", call->blocked);
    add_part(table, &parts, "preempted", call->knows_preempted ? call->preempted : 0);
    add_part(table, &parts, "not recorded for", call->unrecorded);
    if (parts)
        output_line(table->output, INK_PLAIN, INDENT "%s", parts);
}

static void print_share(const struct slowest_table *table, const struct slow_call *call,
                        uint64_t time, const char *what)
{
    output_line(table->output, INK_PLAIN, INDENT "%10s %7s  %s", figure_of(table, time).text,
                figure_share(MIN(time, call->duration), call->duration).text, what);
}

static void print_callees(const struct slowest_table *table, const struct slow_call *call)
{
    size_t count = call->callees.count;
    size_t shown = count > SHOWN_CALLEES + 1 ? SHOWN_CALLEES : count;
    uint64_t rest = 0;
    struct spare_name spare;

    for (size_t i = 0; i < count; i++) {
        const struct slow_callee *callee = &call->callees.items[i];
        if (i >= shown) {
            rest += callee->time;
            continue;
        }

        AUTO_FREE char *what =
            text_copy(catalog_function_name(table->catalog, callee->function, &spare));
        if (callee->calls > 1)
            text_replace(&what, text_format("%s, %s calls", what, units_count(callee->calls).text));
        print_share(table, call, callee->time, what);
    }

    AUTO_FREE char *others = text_format("[%zu more functions]", count - shown);
    if (shown < count)
        print_share(table, call, rest, others);
    if (count)
        print_share(table, call, slow_call_self(call), "[self]");
}

static void print_advice(const struct slowest *slowest, const struct track_choice *choice,
                         const struct output *output)
{
    bool has_arguments = false;
    bool lacks_states = false;

    vector_each(call, &slowest->calls) {
        has_arguments |= call->arguments || detail_as(call->result, DETAIL_RETURNED);
        lacks_states |= !call->knows_blocked;
    }

    const struct message *asked = metadata_find(metadata_of(slowest->catalog), METADATA_ARGUMENTS);
    bool could_have = strcmp(choice->type->source, "calls") == 0;
    bool has_states = choice->all_kinds & TRACK_BIT(TRACK_STATES);
    fputc('\n', output->file);
    if (could_have && !has_arguments && asked)
        output_line(output, INK_FAINT,
                    "These calls have no arguments on record; the recording asked for %s.",
                    asked->text);
    else if (could_have && !has_arguments)
        output_line(output, INK_FAINT, "Record with --args to see arguments and results.");
    if (could_have && !has_states)
        output_line(output, INK_FAINT, "Record with --waits to see how long a call was blocked.");
    if (has_states && lacks_states)
        output_line(output, INK_FAINT,
                    "Where threads' states do not cover a call, its blocked time is not known.");
    output_line(output, INK_FAINT, "`sonde replay --time A..B --thread ID` shows all of one call.");
}

void slowest_print(const struct slowest *slowest, const struct track_choice *choice,
                   const struct output *output)
{
    struct slowest_table table = {slowest->catalog, choice->type->clock, output};

    output_line(output, INK_PLAIN, "The longest %zu of %s call%s of %s, whose mean is %s",
                slowest->calls.count, units_count(slowest->count).text,
                units_plural(slowest->count), slowest->pattern,
                figure_with_unit((double)slowest->sum / (double)slowest->count, table.unit).text);

    vector_each(call, &slowest->calls) {
        fputc('\n', output->file);
        print_heading(&table, call);
        print_place(&table, call);
        print_states(&table, call);
        print_callees(&table, call);
    }
    print_advice(slowest, choice, output);
}
