#include "bench/sweep.h"

#include "base/escape.h"
#include "bench/scratch.h"

#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <unistd.h>

struct bench {
    const struct sweep *sweep;
    struct bench_results *results;
    char *program;
    char *scratch;
    text_list grants;
    struct bpf_tracer *tracer;
};

/* Rounds inherit it, wrappers and all. The last CPU tends to get the fewest interrupts. */
static bool pin(uint64_t wanted, int *cpu, struct error *error)
{
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof(set), &set) != 0)
        return error_set_system(error, "cannot tell which CPUs there are");

    for (size_t i = 0; i < CPU_SETSIZE; i++) {
        if (CPU_ISSET(i, &set) && (wanted == ANY_CPU || wanted == i))
            *cpu = (int)i;
    }
    if (*cpu < 0)
        return error_set(error, ERROR_NOT_FOUND, "there is no CPU %" PRIu64 " that sonde may use",
                         wanted);

    CPU_ZERO(&set);
    CPU_SET((size_t)*cpu, &set);
    return sched_setaffinity(0, sizeof(set), &set) == 0 ||
           error_set_system(error, "cannot move to CPU %d", *cpu);
}

static uint64_t largest(const count_list *counts)
{
    uint64_t most = 0;

    vector_each(count, counts)
        most = MAX(most, *count);
    return most;
}

static bool prepare_files(struct bench *bench, struct error *error)
{
    const struct sweep *sweep = bench->sweep;

    bench->program = realpath("/proc/self/exe", NULL);
    if (!bench->program)
        return error_set_system(error, "cannot find sonde's own file through /proc");

    vector_each(grant, &sweep->grants)
        vector_push(&bench->grants, text_copy(*grant));
    if (!largest(&sweep->depths) && !largest(&sweep->rules))
        return true;

    bench->scratch = scratch_create(largest(&sweep->depths), largest(&sweep->rules), error);
    if (bench->scratch && sweep->micro == MICRO_OPENAT && sweep->grants.count &&
        !ruleset_lets_read(&(struct ruleset){sweep->grants}, bench->scratch)) {
        vector_push(&bench->grants, text_format("%s:r", bench->scratch));
        diagnostics_warn(
            &bench->results->diagnostics, "bench-rule-added",
            "no rule lets openat read its files under TMPDIR, so one was added for their folder");
    }
    return bench->scratch;
}

static void describe(const struct sweep *sweep, struct bench_results *results)
{
    AUTO_FREE char *other = sweep->grants.count
                                ? NULL
                                : escape_command(sweep->wrapper ? sweep->wrapper : sweep->versus);

    vector_each(grant, &sweep->grants)
        text_append(&other, " ", *grant);
    if (sweep->grants.count)
        results->test =
            text_format("under Landlock (ABI %d) with %s", results->landlock_abi, other);
    else
        results->test = text_format("%s %s", sweep->wrapper ? "under" : "against", other);

    results->workload =
        sweep->command ? escape_command(sweep->command) : text_copy(micro_name(sweep->micro));
    results->is_micro = !sweep->command;
    results->precision = sweep->precision;
}

/* With no tracer, half of the answer can still be had. */
static void open_tracer(struct bench *bench)
{
    struct tracer_settings settings = bench->sweep->tracing;
    struct error error;

    settings.obeys_markers = true;
    bench->tracer = bpf_tracer_open(&settings, (uint64_t)sysconf(_SC_PAGESIZE), &error);
    if (bench->tracer)
        bench->results->bpf_tracer_cost = bpf_tracer_cost(bench->tracer).inside;
    else
        diagnostics_warn(&bench->results->diagnostics, "bench-untraced",
                         "no call was timed inside the kernel: {reason}; {}", error.cause,
                         error.remedy);
}

static double mean_to_show(double sum, size_t count)
{
    return round(sum / (double)count * 1000) / 1000;
}

/*
 * One failure more is enough. Only a call that fails by chance on both sides, as a futex does, must
 * differ by more than chance would.
 */
static void compare_failures(struct bench *bench, const struct measure *measure)
{
    const pair_list *failures = &measure->failures;
    struct pair sum = {0};
    bool base_varies = false;
    bool test_varies = false;

    vector_each(pair, failures) {
        sum = (struct pair){sum.base + pair->base, sum.test + pair->test};
        base_varies = base_varies || pair->base != failures->items[0].base;
        test_varies = test_varies || pair->test != failures->items[0].test;
    }

    struct difference difference = difference_of_pairs(failures, COMPARISON_RISK);
    bool is_chance = base_varies && test_varies && !difference_sign(difference);
    if (sum.base != sum.test && !is_chance)
        diagnostics_warn(&bench->results->diagnostics, "bench-failures-differ",
                         "{name} has {test:g} failures a round on the test side and {base:g} on "
                         "the base, so they do different work",
                         measure->name, mean_to_show(sum.test, failures->count),
                         mean_to_show(sum.base, failures->count));
}

static void look_for_trouble(struct bench *bench, const struct comparison *comparison)
{
    if (comparison->lost)
        diagnostics_warn(&bench->results->diagnostics, "bench-calls-missed",
                         "the tracer missed some calls; choose fewer with -e");
    if (bench->tracer && comparison->measures.count == 1 && comparison->ending != ENDED_INTERRUPTED)
        diagnostics_warn(&bench->results->diagnostics, "no-syscalls",
                         "the workload made none of the chosen calls");

    vector_each(measure, &comparison->measures) {
        compare_failures(bench, measure);
        if (measure->is_traced && measure->calls[SIDE_BASE] && !measure->calls[SIDE_TEST] &&
            bench->sweep->wrapper)
            diagnostics_warn(&bench->results->diagnostics, "bench-calls-unseen",
                             "some calls were seen only without the wrapper, which may emulate "
                             "them, or start its command elsewhere");
    }
}

/* `index` counts through the sweep, with the rules changing fastest. */
static bool compare_at(struct bench *bench, size_t index, size_t count, struct error *error)
{
    const struct sweep *sweep = bench->sweep;
    uint64_t rules = sweep->rules.items[index % sweep->rules.count];
    struct comparison comparison = {
        .depth = sweep->depths.items[index / sweep->rules.count / sweep->layers.count],
        .layers = sweep->layers.items[index / sweep->rules.count % sweep->layers.count],
        .rules = MAX(rules, bench->grants.count),
    };

    struct job base = {sweep->micro, sweep->command, bench->scratch, comparison.depth};
    struct job test = base;
    test.command = sweep->versus ? sweep->versus : sweep->command;
    test.ruleset = (struct ruleset){bench->grants, comparison.layers, comparison.rules};

    struct comparison_plan plan = {
        .sides = {side_create("base", NULL, bench->program, &base),
                  side_create("test", sweep->wrapper, bench->program, &test)},
        .tracer = bench->tracer,
        .micro = sweep->micro,
        .may_fail = sweep->may_fail,
        .precision = sweep->precision,
        .duration = sweep->duration ? MAX(sweep->duration / count, 1) : SWEEP_TIME_EACH,
        .risk = COMPARISON_RISK / (double)count,
        .is_interrupted = sweep->is_interrupted,
        .show_progress = sweep->show_progress,
    };
    bool ok = comparison_run(&comparison, &plan, error);
    if (ok)
        look_for_trouble(bench, &comparison);

    vector_push(&bench->results->comparisons, comparison);
    side_free(&plan.sides[SIDE_BASE]);
    side_free(&plan.sides[SIDE_TEST]);
    return ok;
}

bool sweep_run(const struct sweep *sweep, struct bench_results *results, struct error *error)
{
    struct bench bench = {sweep, results};
    size_t count = sweep->depths.count * sweep->layers.count * sweep->rules.count;

    results->cpu = -1;
    if (sweep->grants.count && !(results->landlock_abi = ruleset_abi(error)))
        return false;

    describe(sweep, results);
    bool ok = (sweep->is_unpinned || pin(sweep->cpu, &results->cpu, error)) &&
              prepare_files(&bench, error);
    if (ok)
        open_tracer(&bench);
    for (size_t i = 0; ok && i < count && !(i && *sweep->is_interrupted); i++)
        ok = compare_at(&bench, i, count, error);

    bpf_tracer_close(bench.tracer);
    scratch_remove(bench.scratch);
    text_list_free(&bench.grants);
    free(bench.program);
    return ok;
}
