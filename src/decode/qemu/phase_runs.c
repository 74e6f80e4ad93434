#include "decode/qemu/phase_runs.h"

bool wanted_phases_check(const char *text, struct error *error)
{
    const char *equals = strchr(text, '=');
    const char *dots = equals ? strstr(equals, "..") : NULL;

    if (equals && equals != text && equals[1] && (!dots || (dots != equals + 1 && dots[2])))
        return true;

    error_set(error, ERROR_USAGE, "'%s' is not a phase", text);
    return error_advise(error, "write NAME=START or NAME=START..END, as in keygen=crypto_keypair");
}

bool wanted_phases_add(struct wanted_phases *phases, const char *text, struct landmarks *landmarks,
                       const struct image_cache *images, bool may_come_later, struct error *error)
{
    struct wanted_phase phase = {text_copy(text)};
    char *start = strchr(phase.name, '=');
    char *dots = strstr(start, "..");

    *start++ = '\0';
    if (dots)
        *dots = '\0';
    phase.start = landmarks_add(landmarks, start, images, may_come_later, error);
    if (phase.start && dots)
        phase.end = landmarks_add(landmarks, dots + 2, images, may_come_later, error);

    vector_push(&phases->list, phase);
    return (phase.start && (!dots || phase.end)) || error_prefix(error, "phase %s", phase.name);
}

bool wanted_phases_are_done(const struct wanted_phases *phases)
{
    vector_each(phase, &phases->list) {
        if (phase->runs < phases->repeat)
            return false;
    }
    return phases->repeat;
}

void wanted_phases_judge(const struct wanted_phases *phases, struct diagnostics *diagnostics)
{
    vector_each(phase, &phases->list) {
        if (phase->was_paused)
            diagnostics_warn(diagnostics, "phase-paused",
                             "the recording was paused during phase {phase}, so some of its runs "
                             "are not whole",
                             phase->name);

        if (phase->was_cut)
            diagnostics_warn(
                diagnostics, "phase-unfinished",
                "phase {phase} had not ended when the recording did, so its last run is cut short",
                phase->name);
        else if (!phase->runs)
            diagnostics_warn(diagnostics, "phase-unreached",
                             "phase {phase} never began while recording", phase->name);
        else if (phase->runs < phases->repeat)
            diagnostics_warn(diagnostics, "phase-too-few",
                             "phase {phase} ran {count:plain} of the {asked:plain} times asked for",
                             phase->name, phase->runs, phases->repeat);
    }
}

void wanted_phases_free(struct wanted_phases *phases)
{
    vector_each(phase, &phases->list)
        free(phase->name);
    vector_free(&phases->list);
}

static bool has_ended(const struct phase_run *run, const struct phase_moment *now)
{
    const struct phase_moment *start = &run->start;

    if (run->phase->end)
        return now->piece->landmarks & run->phase->end;

    /* One handler may follow another, with no code between them. */
    if (start->handler && now->handlers <= start->handlers && now->handler &&
        now->handler != start->handler)
        return true;
    if (start->handler && now->handlers < start->handlers)
        return true;
    return now->place.depth < start->place.depth &&
           (now->place.switches == start->place.switches ||
            now->piece->block.address == start->place.return_address);
}

static void end_run(struct phase_run *run, uint64_t time, struct catalog *catalog)
{
    catalog_add_phase(catalog, &(struct phase){run->phase->name, run->start.pid, run->start.time,
                                               time, .stack = (uint64_t)run->deepest,
                                               .stack_is = run->is_unknown ? PHASE_STACK_AT_LEAST
                                                                           : PHASE_STACK_EXACT});
    vector_free(&run->frames);
}

/* A return puts the stack back as it was, however the callee did that. */
static void follow_frames(struct phase_run *run, const struct phase_moment *now)
{
    size_t frame = now->place.depth;
    bool has_switched = now->place.switches != run->start.place.switches;

    run->is_unknown |= has_switched || now->handlers < run->start.handlers;
    run->is_away = has_switched || now->handlers != run->start.handlers;
    if (run->is_away)
        return;

    vector_reach(&run->frames, MAX(frame, run->frame));
    struct frame_depth *frames = run->frames.items;

    /* Where the stack stood in a caller of the phase's start was not seen. */
    run->is_unknown |= frame < run->start.place.depth && !run->start.piece->block.is_entry;
    if (frame < run->frame)
        run->depth = frames[frame + 1].before_call;
    else if (frame == run->frame && run->was_restored && now->piece->block.is_entry)
        run->depth = frames[frame].at_entry;
    for (size_t i = run->frame + 1; i <= frame; i++)
        frames[i] = (struct frame_depth){run->depth - run->by_call, run->depth};

    run->frame = frame;
    run->by_call = 0;
    run->was_restored = false;
}

static bool is_running(const phase_run_list *runs, const struct wanted_phase *phase)
{
    vector_each(run, runs) {
        if (run->phase == phase)
            return true;
    }
    return false;
}

bool phase_runs_arrive(phase_run_list *runs, struct wanted_phases *phases,
                       const struct phase_moment *moment, struct catalog *catalog)
{
    bool has_changed = false;

    for (size_t i = runs->count; i--;) {
        struct phase_run *run = &runs->items[i];
        if (!has_ended(run, moment)) {
            follow_frames(run, moment);
            continue;
        }

        end_run(run, moment->time, catalog);
        run->phase->runs++;
        vector_remove(runs, i);
        has_changed = true;
    }

    vector_each(phase, &phases->list) {
        if (moment->piece->landmarks & phase->start && !is_running(runs, phase) &&
            (!phases->repeat || phase->runs < phases->repeat)) {
            vector_push(runs, (struct phase_run){phase, *moment, .frame = moment->place.depth});
            has_changed = true;
        }
    }
    return has_changed;
}

void phase_runs_pass(phase_run_list *runs, const struct qemu_piece *piece)
{
    const struct stack_growth *growth = &piece->growth;

    vector_each(run, runs) {
        if (run->is_away)
            continue;

        run->deepest = MAX(run->deepest, run->depth + growth->peak);
        run->depth += growth->total;
        run->by_call = growth->by_call;
        run->is_unknown |= growth->is_unknown;
        run->was_restored |= growth->restores;
    }
}

void phase_runs_cut(phase_run_list *runs, uint64_t time, struct catalog *catalog)
{
    vector_each(run, runs) {
        end_run(run, time, catalog);
        run->phase->was_cut = true;
    }
    vector_free(runs);
}
