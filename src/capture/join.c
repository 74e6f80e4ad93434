#include "capture/join.h"

#include "capture/coverage.h"
#include "capture/graft.h"
#include "capture/nest.h"
#include "model/batcher.h"
#include "os/time.h"

#define CLOCK_READINGS 8

/* Over less time than this, the readings' own error would swamp the drift. */
#define SHORTEST_BASELINE (10 * MILLISECOND)

/* A follower's largest buffer is empty after this many steps. */
#define MOST_STEPS 4096

/* A sample has its time a little before it can be read. */
#define SAMPLE_DELAY MILLISECOND

/* At this time on a follower's clock, the leader's was so much ahead. */
struct clock_pair {
    uint64_t time;
    int64_t offset;
};

struct follower {
    struct sink sink;
    struct capture *capture;
    struct join *join;
    struct clock_pair first;
    struct clock_pair latest;
    double drift; /* an event can be much older than the latest pair */
};

struct join {
    struct capture capture;
    capture_list all;
    struct capture *leader;
    VECTOR(struct follower) followers;
    struct nest *nest;     /* or null */
    uint64_t guests_until; /* the leader has delivered all its events up to this */

    struct graft *graft; /* or null */
    struct coverage *coverage;
    uint64_t calls_until;   /* like `guests_until`, but for those that a probe is still writing */
    uint64_t covered_until; /* its `known_until`, on the leader's clock */

    struct sink *output;
    VECTOR(uint64_t) times; /* by track: of its last event, as moved */
    struct event events[BATCH_CAPACITY];
};

static struct join *join_of(struct capture *capture)
{
    return CONTAINER_OF(capture, struct join, capture);
}

/* Clocks drift apart by microseconds a second, so this is done before each delivery. */
static void pair_clocks(struct follower *follower, struct capture *leader)
{
    struct capture *own = follower->capture;
    uint64_t narrowest = UINT64_MAX;

    for (int i = 0; i < CLOCK_READINGS; i++) {
        uint64_t before = own->now(own);
        uint64_t theirs = leader->now(leader);
        uint64_t width = own->now(own) - before;
        if (width < narrowest) {
            narrowest = width;
            follower->latest.time = before + width / 2;
            follower->latest.offset = (int64_t)(theirs - follower->latest.time);
        }
    }

    if (!follower->first.time)
        follower->first = follower->latest;
    uint64_t baseline = follower->latest.time - follower->first.time;
    if (baseline >= SHORTEST_BASELINE)
        follower->drift =
            (double)(follower->latest.offset - follower->first.offset) / (double)baseline;
}

static bool move_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct follower *follower = CONTAINER_OF(sink, struct follower, sink);
    struct join *join = follower->join;
    uint64_t *last = vector_reach(&join->times, batch->track);

    /* A busy follower can deliver for seconds on end, and the drift is too rough to look ahead. */
    if (batch->count && batch->events[batch->count - 1].time > follower->latest.time)
        pair_clocks(follower, join->leader);

    for (size_t i = 0; i < batch->count; i++) {
        int64_t time = (int64_t)batch->events[i].time;
        double age = (double)((int64_t)follower->latest.time - time);

        time += follower->latest.offset - (int64_t)(age * follower->drift);
        *last = (uint64_t)MAX(time, (int64_t)*last);
        join->events[i] = batch->events[i];
        join->events[i].time = *last;
    }

    struct batch moved = *batch;
    moved.events = join->events;
    moved.watermark = 0;
    return join->output->take(join->output, &moved, error);
}

/* Returns the sink for the leader. */
static struct sink *aim_at(struct join *join, struct sink *output)
{
    vector_each(follower, &join->followers)
        pair_clocks(follower, join->leader);
    if (output && join->graft)
        output = graft_sink(join->graft, output);
    join->output = output && join->nest ? nest_sink(join->nest, output) : output;
    return join->output;
}

/* The leader is about to look at its target, and will have done so by the sampler's next turn. */
static void extend_coverage(struct join *join)
{
    if (!join->graft)
        return;

    join->covered_until = join->leader->now(join->leader);
    join->coverage->known_until = time_now();
}

/* The followers have just delivered what they have, which is all that began before `now`. */
static bool advance(struct join *join, uint64_t now, struct error *error)
{
    uint64_t samples_until = join->covered_until - MIN(join->covered_until, SAMPLE_DELAY);

    return (!join->nest || nest_advance(join->nest, now, join->guests_until, error)) &&
           (!join->graft || graft_advance(join->graft, join->calls_until, samples_until, error));
}

static void choose_idle_time(struct join *join)
{
    join->capture.idle_time = UINT64_MAX;
    vector_each(each, &join->all)
        join->capture.idle_time = MIN(join->capture.idle_time, (*each)->idle_time);
}

/* Followers catch up first, so that nesting seldom has to hold the leader's events back. */
static enum step step_join(struct stream *stream, struct sink *sink, struct error *error)
{
    struct join *join = CONTAINER_OF(stream, struct join, capture.stream);
    struct sink *own = aim_at(join, sink);
    uint64_t now = join->leader->now(join->leader);

    vector_each(follower, &join->followers) {
        struct stream *theirs = &follower->capture->stream;
        enum step step = STEP_BUSY;

        for (int i = 0; i < MOST_STEPS && step == STEP_BUSY; i++)
            step = theirs->step(theirs, &follower->sink, error);
        if (step == STEP_FAILED)
            return step;
    }
    if (!advance(join, now, error))
        return STEP_FAILED;

    extend_coverage(join);
    enum step step = join->leader->stream.step(&join->leader->stream, own, error);
    choose_idle_time(join);
    return step;
}

static bool attach_join(struct capture *capture, pid_t pid, struct error *error)
{
    vector_each(each, &join_of(capture)->all) {
        if ((*each)->attach && !(*each)->attach(*each, pid, error))
            return false;
    }
    capture->wakeup = join_of(capture)->leader->wakeup;
    return true;
}

static bool begin_join(struct capture *capture, struct sink *sink, struct error *error)
{
    struct join *join = join_of(capture);
    struct sink *own = aim_at(join, sink);

    vector_each(follower, &join->followers) {
        if (follower->capture->begin &&
            !follower->capture->begin(follower->capture, &follower->sink, error))
            return false;
    }
    return !join->leader->begin || join->leader->begin(join->leader, own, error);
}

/* Followers run only while the leader does, so that nothing of theirs lacks its context. */
static void pause_join(struct capture *capture, bool paused)
{
    struct join *join = join_of(capture);

    vector_each(follower, &join->followers)
        follower->capture->pause(follower->capture, true);
    vector_each(each, &join->all)
        (*each)->pause(*each, paused);
}

static bool flush_followers(struct join *join, bool to_now, struct error *error)
{
    vector_each(follower, &join->followers) {
        if (!follower->capture->flush(follower->capture, &follower->sink, to_now, error))
            return false;
    }
    return true;
}

/* Followers go first too, or the leader would give the time so far of a blocked call to its caller.
 */
static bool flush_join(struct capture *capture, struct sink *sink, bool to_now, struct error *error)
{
    struct join *join = join_of(capture);
    struct capture *leader = join->leader;
    struct sink *own = aim_at(join, sink);
    if (to_now && !flush_followers(join, true, error))
        return false;

    uint64_t before = leader->now(leader);
    extend_coverage(join);
    if (!leader->flush(leader, own, to_now, error))
        return false;

    uint64_t after = leader->now(leader);
    join->calls_until = before;
    join->guests_until = to_now ? before : before - MIN(before, NEST_GRACE_TIME);
    return flush_followers(join, false, error) && advance(join, after, error);
}

static void end_period_of_join(struct capture *capture)
{
    vector_each(each, &join_of(capture)->all) {
        if ((*each)->end_period)
            (*each)->end_period(*each);
    }
}

static void forget_in_join(struct capture *capture, const struct map *idle)
{
    struct join *join = join_of(capture);

    vector_each(each, &join->all) {
        if ((*each)->forget)
            (*each)->forget(*each, idle);
    }
    if (idle && join->coverage)
        coverage_forget_ended(join->coverage, capture->stream.catalog);
}

/* Every source lets go of the target, whatever fails. */
static bool stop_join(struct capture *capture, struct sink *sink, struct error *error)
{
    struct join *join = join_of(capture);
    struct error later;

    /* A sampler has to know of the last processes and pauses, and a tracer of the last stacks. */
    bool needs_flush = join->graft;
    vector_each(follower, &join->followers) {
        if (follower->capture->lags_leader)
            follower->capture->pause(follower->capture, true);
        needs_flush |= follower->capture->lags_leader;
    }
    bool ok = !sink || !needs_flush || flush_join(capture, sink, false, error);
    struct sink *own = aim_at(join, sink);

    vector_each(follower, &join->followers) {
        ok = follower->capture->stop(follower->capture, ok && sink ? &follower->sink : NULL,
                                     ok ? error : &later) &&
             ok;
    }
    ok = ok &&
         (!sink || !join->nest || nest_advance(join->nest, UINT64_MAX, join->guests_until, error));
    ok = join->leader->stop(join->leader, ok ? own : NULL, ok ? error : &later) && ok;
    return ok && (!sink || !join->nest || nest_finish(join->nest, error)) &&
           (!sink || !join->graft || graft_advance(join->graft, UINT64_MAX, UINT64_MAX, error));
}

static const char *advise_on_signal(struct capture *capture, int signal)
{
    struct capture *leader = join_of(capture)->leader;
    return leader->advise_on_signal ? leader->advise_on_signal(leader, signal) : NULL;
}

static bool verify_join(struct capture *capture, struct error *error)
{
    struct capture *leader = join_of(capture)->leader;
    return !leader->verify || leader->verify(leader, error);
}

static void close_join(struct stream *stream)
{
    struct join *join = CONTAINER_OF(stream, struct join, capture.stream);

    vector_each(each, &join->all)
        (*each)->stream.close(&(*each)->stream);
    nest_free(join->nest);
    graft_free(join->graft);
    vector_free(&join->capture.environment);
    vector_free(&join->all);
    vector_free(&join->followers);
    vector_free(&join->times);
    free(join);
}

struct capture *join_open(capture_list captures, struct coverage *coverage)
{
    struct capture *leader = captures.items[0];
    struct catalog *catalog = leader->stream.catalog;
    if (captures.count == 1) {
        vector_free(&captures);
        return leader;
    }

    struct join *join = memory_new(struct join);
    join->coverage = coverage;
    join->all = captures;
    join->leader = leader;
    join->capture = (struct capture){
        .stream = {.catalog = catalog, .step = step_join, .close = close_join},
        .wakeup = leader->wakeup,
        .attach = attach_join,
        .begin = begin_join,
        .advise_on_signal = advise_on_signal,
        .pause = pause_join,
        .flush = flush_join,
        .end_period = end_period_of_join,
        .forget = forget_in_join,
        .stop = stop_join,
        .verify = verify_join,
    };

    vector_each(each, &captures) {
        vector_each(setting, &(*each)->environment)
            vector_push(&join->capture.environment, *setting);
        join->capture.ring_room += (*each)->ring_room;
        join->capture.follows_descendants |= (*each)->follows_descendants;
        if (*each != leader)
            vector_push(&join->followers, (struct follower){{.take = move_batch}, *each, join});
    }
    choose_idle_time(join);
    join->nest = nest_create(catalog);
    join->graft = graft_create(catalog);
    return &join->capture;
}
