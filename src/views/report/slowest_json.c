#include "analysis/stats/latency.h"
#include "views/render/trust.h"
#include "views/render/values.h"
#include "views/report/slowest.h"

static void put_name(struct json *json, const char *key, const struct catalog *catalog,
                     uint32_t function)
{
    json_text(json, key, catalog_function_name(catalog, function, &(struct spare_name){0}));
}

static void put_value(struct json *json, const char *key, const struct value *value)
{
    AUTO_FREE char *text = values_as_json(value);

    json_verbatim(json, key, text);
}

static void put_arguments(struct json *json, const struct detail *arguments)
{
    struct value_reader reader = {arguments};
    struct value value;
    if (!arguments) {
        json_null(json, "arguments");
        return;
    }

    json_open_row(json, "arguments");
    while (value_next(&reader, &value)) {
        AUTO_FREE char *name = text_copy_bytes(value.name, value.name_length);
        put_value(json, name, &value);
    }
    json_close(json);
}

/* A system call that fails gives minus its errno, as the kernel does. */
static void put_result(struct json *json, const struct detail *result)
{
    const struct detail *of_syscall = detail_as(result, DETAIL_RESULT);
    uint64_t outcome = detail_value(of_syscall, RESULT_OUTCOME);
    uint64_t error = detail_value(of_syscall, RESULT_ERROR);
    struct value value;

    if (of_syscall && (outcome == OUTCOME_RETURNED || outcome == OUTCOME_REFUSED))
        value =
            (struct value){VALUE_SIGNED, error ? -error : detail_value(result, RESULT_RETURNED)};
    else if (!value_next(&(struct value_reader){result}, &value))
        value = (struct value){VALUE_UNKNOWN};

    put_value(json, "result", &value);
    json_text(json, "error", error ? latency_error_name(error, &(struct spare_name){0}) : NULL);
}

static void put_call(struct json *json, const struct catalog *catalog, const struct slow_call *call)
{
    const struct thread *thread = catalog_thread_of(catalog, call->track);
    AUTO_FREE char *label =
        catalog_thread_label(catalog, catalog->tracks.items[call->track].thread, false);

    json_open_object(json, NULL);
    put_name(json, "name", catalog, call->function);
    json_count(json, "start", call->start);
    json_count(json, "end", call->end);
    json_count(json, "duration", call->duration);
    json_flag(json, "whole", slow_call_is_whole(call));
    json_flag(json, "returned", call->ending == EVENT_LEAVE);
    json_text(json, "thread", thread->name ? thread->name : label);
    json_count(json, "pid", thread->pid);
    json_count(json, "tid", thread->tid);
    put_arguments(json, call->arguments);
    put_result(json, call->result);

    json_count_if(json, "preempted", call->knows_preempted, call->preempted);
    json_count_if(json, "blocked", call->knows_blocked, call->blocked);
    json_count(json, "unrecorded", call->unrecorded);
    json_count(json, "self", slow_call_self(call));

    json_open_tuple(json, "stack");
    vector_each(caller, &call->callers)
        put_name(json, NULL, catalog, *caller);
    put_name(json, NULL, catalog, call->function);
    json_close(json);

    json_open_array(json, "callees");
    vector_each(callee, &call->callees) {
        json_open_row(json, NULL);
        put_name(json, "name", catalog, callee->function);
        json_count(json, "calls", callee->calls);
        json_count(json, "total", callee->time);
        json_close(json);
    }
    json_close(json);
    json_close(json);
}

void slowest_json(const struct slowest *slowest, const struct track_choice *choice,
                  const struct output *output)
{
    struct json json;

    json_begin(&json, output->file);
    trust_put_catalog(&json, slowest->catalog, choice);
    json_text(&json, "function", slowest->pattern);
    json_count(&json, "count", slowest->count);
    json_count(&json, "mean", slowest->sum / MAX(slowest->count, 1));

    json_open_array(&json, "calls");
    vector_each(call, &slowest->calls)
        put_call(&json, slowest->catalog, call);
    json_close(&json);
    json_close(&json);
}
