#include "model/detail.h"

#include "base/memory.h"

#include <string.h>

struct detail *detail_copy(const struct detail *detail)
{
    if (!detail)
        return NULL;

    size_t values_size = detail->value_count * sizeof(uint64_t);
    size_t text_size = detail->text ? strlen(detail->text) + 1 : 0;
    struct detail *copy = memory_zeroed(1, sizeof(*copy) + values_size + text_size);
    char *store = (char *)(copy + 1);

    copy->type = detail->type;
    copy->value_count = detail->value_count;
    if (values_size)
        copy->values = memcpy(store, detail->values, values_size);
    if (text_size)
        copy->text = memcpy(store + values_size, detail->text, text_size);
    return copy;
}

const char *detail_type_name(enum detail_type type)
{
    static const char *const names[DETAIL_TYPES] = {"text",  "summary",  "latencies", "sample",
                                                    "block", "result",   "interrupt", "step",
                                                    "wait",  "variable", "arguments", "returned"};
    return type < DETAIL_TYPES ? names[type] : "unknown";
}
