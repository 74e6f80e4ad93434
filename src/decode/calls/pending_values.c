#include "decode/calls/pending_values.h"

/* Enough for several handlers, each inside the taps of the last. */
#define MOST_PENDING (8 * MOST_ARGUMENTS)

uint64_t pending_values_start_ticks(uint64_t ticks, uint64_t head)
{
    uint64_t taken = (ticks - (head >> SONDE_VALUE_SINCE_SHIFT)) << SONDE_VALUE_SINCE_SHIFT >>
                     SONDE_VALUE_SINCE_SHIFT;

    return taken <= MIN(ticks, (uint64_t)UINT32_MAX) ? ticks - taken : ticks;
}

void pending_values_add(pending_value_list *values, const uint64_t *fields, uint64_t since,
                        struct diagnostics *diagnostics)
{
    struct pending_value value = {
        .position = fields[SONDE_VALUE_POSITION],
        .since = since,
        .bits = fields[SONDE_VALUE_BITS],
        .ordinal = fields[SONDE_VALUE_HEAD] & SONDE_ORDINAL_MASK,
        .string = (uint8_t)(fields[SONDE_VALUE_HEAD] >> SONDE_VALUE_STRING_SHIFT),
    };

    memcpy(value.text, fields + SONDE_VALUE_TEXT, sizeof(value.text) - 1);
    if (values->count == MOST_PENDING)
        vector_remove(values, 0);
    vector_push(values, value);

    if (value.string == SONDE_STRING_FORBIDDEN)
        diagnostics_warn(diagnostics, "strings-unread",
                         "a process may have a seccomp filter, under which its memory cannot be "
                         "read safely, so its strings are shown as pointers");
}

static bool belongs_to(const struct pending_value *value, const struct probe_move *move)
{
    return value->position == move->position && !move->is_catch_up &&
           move->kind == (value->ordinal == SONDE_ORDINAL_RESULT ? SONDE_LEAVE : SONDE_ENTER);
}

uint64_t pending_values_since(const pending_value_list *values, const struct probe_move *move)
{
    vector_each(value, values) {
        if (belongs_to(value, move))
            return value->since;
    }
    return UINT64_MAX;
}

static struct value make_value(const pending_value_list *values, const struct probe_move *move,
                               const struct parameter *parameter, unsigned ordinal)
{
    const struct pending_value *found = NULL;

    if (parameter->storage.kind == STORED_CONSTANT)
        return parameter_value(parameter, parameter->storage.index);
    vector_each(each, values)
        found = each->ordinal == ordinal && belongs_to(each, move) ? each : found;
    if (!found)
        return (struct value){VALUE_UNKNOWN, 0, parameter->name,
                              parameter->name ? strlen(parameter->name) : 0};

    struct value value = parameter_value(parameter, found->bits);
    if (found->string == SONDE_STRING_WHOLE || found->string == SONDE_STRING_CUT) {
        value.form = found->string == SONDE_STRING_WHOLE ? VALUE_STRING : VALUE_CUT_STRING;
        value.text = found->text;
        value.text_length = strlen(found->text);
    }
    return value;
}

static void add_detail(const pending_value_list *values, const struct probe_move *move,
                       const struct signature *signature, struct batcher *output)
{
    struct event event = output->events[--output->count];
    struct value_builder builder;

    value_builder_start(&builder, event.kind == EVENT_ENTER ? DETAIL_ARGUMENTS : DETAIL_RETURNED);
    if (event.kind == EVENT_LEAVE)
        value_builder_add(&builder,
                          make_value(values, move, &signature->result, SONDE_ORDINAL_RESULT));
    for (unsigned i = 0; event.kind == EVENT_ENTER && i < signature->parameters.count; i++)
        value_builder_add(&builder, make_value(values, move, &signature->parameters.items[i], i));

    batcher_add_detailed(output, event.kind, event.id, event.time, &builder.detail);
}

void pending_values_attach(pending_value_list *values, const struct probe_move *move,
                           const struct signature *signature, struct batcher *output)
{
    const struct event *last = output->count ? &output->events[output->count - 1] : NULL;
    size_t kept = 0;

    if (signature && last && !last->detail && last->time == move->time &&
        last->kind == (move->kind == SONDE_ENTER ? EVENT_ENTER : EVENT_LEAVE) &&
        pending_values_since(values, move) != UINT64_MAX)
        add_detail(values, move, signature, output);

    vector_each(value, values) {
        if (value->position > move->position)
            values->items[kept++] = *value;
    }
    values->count = kept;
}
