#include "views/render/trust.h"
#include "views/report/waits.h"

static void put_stack(struct json *json, const struct wait_profile *waits, uint32_t stack)
{
    AUTO_FREE id_list functions = wait_profile_stack(waits, stack);

    json_open_tuple(json, "stack");
    vector_each(function, &functions)
        json_text(json, NULL,
                  catalog_function_name(waits->catalog, *function, &(struct spare_name){0}));
    json_close(json);
}

static void put_thread(struct json *json, const struct wait_profile *waits, uint32_t thread)
{
    json_text(json, "thread", wait_profile_thread_name(waits, thread, &(struct spare_name){0}));
    json_count(json, "pid", waits->catalog->threads.items[thread].pid);
    json_count(json, "tid", waits->catalog->threads.items[thread].tid);
}

static void put_totals(struct json *json, const struct wait_totals *totals)
{
    json_count(json, "time", totals->time);
    json_count(json, "count", totals->count);
    json_count(json, "longest", totals->longest);
    json_count(json, "unfinished", totals->unfinished);
}

static void put_activity(struct json *json, const struct wait_profile *waits,
                         const struct wait_group *group)
{
    static const char *const reasons[REASONS] = {
        [REASON_PROCESSOR] = "processor", [REASON_LOCK] = "lock",     [REASON_DISK] = "file",
        [REASON_OTHER] = "other",         [REASON_SLEEP] = "sleep",   [REASON_INPUT] = "input",
        [REASON_CONDITION] = "condition", [REASON_EVENTS] = "events", [REASON_JOIN] = "join",
        [REASON_SEMAPHORE] = "semaphore",
    };

    json_text(json, "state", state_name(group->state));
    put_stack(json, waits, group->stack);
    if (group->state == STATE_RUNNING) {
        json_null(json, "cause");
        return;
    }

    json_open_row(json, "cause");
    json_text(json, "kind", reasons[group->reason]);
    json_text(json, "syscall", intervals_syscall(&waits->intervals, group->stack));
    json_text(json, "futex", group->futex ? units_address(group->futex).text : NULL);
    json_text(json, "file", group->file);
    json_flag(json, "preempted", group->is_preempted);
    json_flag(json, "uninterruptible", group->is_uninterruptible);
    json_close(json);
}

static void put_waker(struct json *json, const struct wait_profile *waits,
                      const struct waker *waker)
{
    if (!waker->thread && !waker->is_interrupt) {
        json_null(json, "waker");
        return;
    }

    json_open_row(json, "waker");
    if (waker->thread) {
        put_thread(json, waits, waker->thread - 1);
    } else {
        json_text(json, "thread", "[interrupt]");
        json_null(json, "pid");
        json_null(json, "tid");
    }
    put_stack(json, waits, waker->stack);
    json_close(json);
}

static void put_group(struct json *json, const struct wait_profile *waits, uint32_t id)
{
    const struct wait_group *group = &waits->groups.items[id];
    AUTO_FREE chain_step_list steps = chains_steps(&waits->chains, id);

    json_open_object(json, NULL);
    json_text(json, "thread", wait_profile_group_name(waits, group, &(struct spare_name){0}));
    json_count(json, "threads", group->thread_count);
    put_totals(json, &group->totals);
    put_activity(json, waits, group);
    json_flag(json, "idle", group->is_idle);

    json_open_array(json, "chain");
    vector_each(step, &steps) {
        const struct wait_group *link = &waits->groups.items[step->group];

        json_open_row(json, NULL);
        json_count(json, "depth", step->depth);
        json_count(json, "time", step->time);
        json_text(json, "thread", wait_profile_group_name(waits, link, &(struct spare_name){0}));
        put_activity(json, waits, link);
        json_close(json);
    }
    json_close(json);
    json_close(json);
}

static void put_threads(struct json *json, const struct wait_profile *waits, unsigned capabilities)
{
    uint64_t running = wait_profile_running(waits);

    json_open_array(json, "threads");
    vector_each(times, &waits->threads) {
        uint64_t lifetime = times->unknown;

        json_open_row(json, NULL);
        put_thread(json, waits, times->thread);
        for (unsigned state = 0; state < STATES; state++) {
            if (state != STATE_RUNNING && capabilities & HAS_ONLY_RUNNING)
                json_null(json, state_name(state));
            else
                json_count(json, state_name(state), times->states[state]);
            lifetime += times->states[state];
        }
        json_count(json, "idle", times->idle);
        json_count(json, "unknown", times->unknown);
        json_count(json, "lifetime", lifetime);
        if (capabilities & HAS_TASKS)
            json_number(json, "share",
                        running ? (double)times->states[STATE_RUNNING] / (double)running : 0);
        json_close(json);
    }
    json_close(json);
}

void waits_json(const struct waits_view *view, const struct output *output)
{
    const struct wait_profile *waits = view->waits;
    AUTO_FREE id_list shown = {0};
    AUTO_FREE struct map places = {0}; /* from a group to 1 + its index among those */
    unsigned capabilities = view->choice->type->capabilities;
    uint64_t total = 0;
    uint64_t left_aside = 0;
    struct json json;

    vector_each(id, &waits->ranking) {
        const struct wait_group *group = &waits->groups.items[*id];
        bool is_aside = group->is_idle && !view->shows_idle;

        *(is_aside ? &left_aside : &total) += group->totals.time;
        if (!is_aside && !(capabilities & HAS_SAMPLED_STATES) &&
            (!view->limit || shown.count < view->limit))
            map_put(&places, *id, 1 + vector_push(&shown, *id));
    }

    json_begin(&json, output->file);
    trust_put_catalog(&json, waits->catalog, view->choice);
    json_flag(&json, "wakers_known", capabilities & HAS_WAKERS);
    json_flag(&json, "states_sampled", capabilities & HAS_SAMPLED_STATES);
    json_count(&json, "total", total);
    json_count(&json, "left_aside", left_aside);

    json_open_array(&json, "waits");
    vector_each(row, &waits->rows) {
        const struct wait_group *group = &waits->groups.items[row->group];
        if (!map_get(&places, row->group))
            continue;

        json_open_row(&json, NULL);
        put_totals(&json, &row->totals);
        put_thread(&json, waits, row->thread);
        put_activity(&json, waits, group);
        put_waker(&json, waits, &row->waker);
        json_flag(&json, "idle", group->is_idle);
        json_count(&json, "group", map_get(&places, row->group) - 1);
        json_close(&json);
    }
    json_close(&json);

    json_open_array(&json, "groups");
    vector_each(id, &shown)
        put_group(&json, waits, *id);
    json_close(&json);
    put_threads(&json, waits, capabilities);
    json_close(&json);
}
