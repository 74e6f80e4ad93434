#include "views/render/values.h"

#include "analysis/stats/latency.h"
#include "base/escape.h"

#include <inttypes.h>
#include <math.h>

static char *quote(char *text)
{
    text_replace(&text, escape_text(text, ESCAPE_JSON));
    return text;
}

char *values_as_json(const struct value *value)
{
    switch (value->form) {
    case VALUE_SIGNED:
    case VALUE_CHARACTER:
        return text_format("%" PRId64, (int64_t)value->bits);
    case VALUE_UNSIGNED:
    case VALUE_HEXADECIMAL:
    case VALUE_OCTAL:
        return text_format("%" PRIu64, value->bits);
    case VALUE_POINTER:
        return text_format("\"0x%" PRIx64 "\"", value->bits);
    case VALUE_BOOLEAN:
        return value_describe(value);
    case VALUE_FLOAT:
    case VALUE_DOUBLE:
        return isfinite(value_real(value)) ? value_describe(value) : quote(value_describe(value));
    case VALUE_STRING:
    case VALUE_LABELLED:
        return quote(text_copy_bytes(value->text, value->text_length));
    case VALUE_CUT_STRING:
        return quote(text_format("%.*s...", (int)value->text_length, value->text));
    default:
        return text_copy("null");
    }
}

char *values_describe_result(const struct detail *detail)
{
    if (!detail_as(detail, DETAIL_RESULT))
        return values_describe(detail_as(detail, DETAIL_RETURNED));

    uint64_t outcome = detail_value(detail, RESULT_OUTCOME);
    uint64_t error = detail_value(detail, RESULT_ERROR);
    uint64_t returned = detail_value(detail, RESULT_RETURNED);
    const char *refusal = outcome == OUTCOME_REFUSED ? ", refused before entry" : "";

    if (outcome == OUTCOME_EXITED || outcome == OUTCOME_BLOCKED)
        return text_copy(outcome == OUTCOME_EXITED ? "never returned" : "still blocked");
    if (error)
        return text_format("= %s%s", latency_error_name(error, &(struct spare_name){0}), refusal);
    if (returned > INT32_MAX)
        return text_format("= 0x%" PRIx64 "%s", returned, refusal);
    return text_format("= %" PRIu64 "%s", returned, refusal);
}
