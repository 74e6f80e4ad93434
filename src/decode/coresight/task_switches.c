#include "decode/coresight/task_switches.h"

#include "base/units.h"
#include "model/recording.h"

#define CATCH_UP_PERIOD (100 * MILLISECOND)

void task_switches_start(struct task_switches *switches, struct catalog *catalog)
{
    struct task_tracks *tracks = &switches->tracks;

    tracks->catalog = catalog;
    tracks->work_type = catalog_find_type(catalog, TRACK_SAMPLES);
    tracks->states_type = catalog_find_type(catalog, TRACK_STATES);
    task_tracks_adopt(tracks);
}

void task_switches_break_off(struct task_switches *switches, enum skip_reason reason,
                             uint64_t handle)
{
    switches->handle = handle;
    switches->has_broken_off = true;
    switches->reason = reason;
}

const struct tracked_task *task_switches_see(struct task_switches *switches, uint64_t time)
{
    struct task_tracks *tracks = &switches->tracks;

    if (tracks->running && !switches->has_broken_off)
        switches->known += time - switches->seen;
    else if (switches->reason == SKIP_GAP && tracks->list.count)
        switches->lost += time - switches->seen;

    if (switches->has_broken_off)
        task_tracks_skip(tracks, switches->reason, switches->seen, time);
    switches->has_broken_off = false;
    switches->seen = time;

    if (switches->handle != (tracks->running ? tracks->running->handle : 0))
        task_tracks_switch(
            tracks,
            switches->handle ? task_tracks_reach(tracks, switches->handle, NULL, time) : NULL,
            time);
    if (time >= switches->next_catch_up) {
        task_tracks_catch_up(tracks, time);
        switches->next_catch_up = time + CATCH_UP_PERIOD;
    }
    return tracks->running;
}

void task_switches_finish(struct task_switches *switches)
{
    task_tracks_finish(&switches->tracks, switches->seen);
    task_tracks_warn_of_gaps(&switches->tracks, switches->lost, switches->lost + switches->known,
                             "raise --baud, or leave out any --exceptions and --watch");
}
