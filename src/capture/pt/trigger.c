#include "capture/pt/trigger.h"

#include "decode/perf/order.h"

bool pt_trigger_set(struct pt_trigger *trigger, const struct pt_finder *finder, const char *place,
                    struct error *error)
{
    trigger->is_set =
        pt_address_trigger(finder, place, &trigger->attributes, &trigger->path, error);
    return trigger->is_set;
}

bool pt_trigger_arm(struct pt_trigger *trigger, struct perf_target target, bool is_held,
                    struct error *error)
{
    /* A process may reach the place on a processor that is not traced. */
    if (target.pid != PERF_EVERY_PROCESS)
        target.cpus = (id_list){0};

    trigger->attributes.enable_on_exec = is_held;
    if (!perf_event_open(&trigger->event, &trigger->attributes, &target, error) ||
        !perf_rings_attach(&trigger->rings, &trigger->event, 1, error))
        return error_prefix(error, "cannot set a trigger");
    return true;
}

bool pt_trigger_has_fired(struct pt_trigger *trigger)
{
    struct perf_order order = {0};
    if (!trigger->is_set)
        return false;

    perf_rings_drain(&trigger->rings, &trigger->attributes, &order);
    trigger->is_set = !order.held.count;
    perf_order_free(&order);
    if (!trigger->is_set)
        perf_event_enable(&trigger->event, false);
    return !trigger->is_set;
}

void pt_trigger_free(struct pt_trigger *trigger)
{
    perf_rings_free(&trigger->rings);
    perf_event_close(&trigger->event);
    free(trigger->path);
}
