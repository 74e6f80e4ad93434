#include "analysis/waits/idleness.h"

#include <fnmatch.h>

/* Names further from the system call than this say what the program is doing, and not how. */
#define TELLING_FRAMES 10

/* One time is slight beside another if it is less than one part in so many of it. */
#define SLIGHT 10

struct reason_hint {
    enum wait_reason reason;
    const char *patterns; /* with blanks between */
};

static const struct reason_hint syscall_hints[] = {
    {REASON_SLEEP, "nanosleep clock_nanosleep*"},
    {REASON_INPUT, "read readv recv* msgrcv mq_timedreceive* splice"},
    {REASON_EVENTS, "epoll_*wait* poll ppoll* select _newselect pselect6* accept accept4 pause "
                    "rt_sigsuspend rt_sigtimedwait* io_*getevents* io_uring_enter restart_syscall"},
    {REASON_JOIN, "wait4 waitid waitpid"},
    {REASON_SEMAPHORE, "semop semtimedop*"},
    {REASON_LOCK, "flock fcntl*"},
    {REASON_DISK, "fsync fdatasync sync syncfs sync_file_range* msync pread* pwrite*"},
};

/* Of the functions above a futex. The innermost that matches decides, by its first match. */
static const struct reason_hint futex_hints[] = {
    {REASON_OTHER, "*barrier*"},
    {REASON_JOIN, "*pthread*join* thrd_join *thread::join* *JoinHandle* *__atomic_futex_unsigned*"},
    {REASON_LOCK, "*mutex_cond_lock*"},
    {REASON_SEMAPHORE, "sem_*wait* *_sem_*wait*"},
    {REASON_CONDITION,
     "*pthread_cond_* cnd_*wait *condition_variable* *condvar* *parker* "
     "*::park* runtime.note*sleep* *__atomic_wait* g_cond_wait* gomp_*wait* *kmp*suspend*"},
    {REASON_LOCK, "*mutex* *rwlock* mtx_*lock lock lock[!a-z]* *[!a-z]lock *[!a-z]lock[!a-z]* "
                  "*spinlock* runtime.lock*"},
};

/* CPython's lock is made of a condition variable. */
static const char lock_of_conditions[] = "take_gil";

static const char system_modules[] = "libc.so* libc-*.so libpthread* libstdc++* libc++* ld-*.so*";

static bool matches_any(const char *patterns, const char *name, size_t length)
{
    AUTO_FREE char *bare = text_copy_bytes(name, length);

    for (const char *next = patterns; *next; next += strspn(next, " ")) {
        AUTO_FREE char *pattern = text_copy_bytes(next, strcspn(next, " "));
        if (fnmatch(pattern, bare, FNM_CASEFOLD) == 0)
            return true;
        next += strlen(pattern);
    }
    return false;
}

/* The types of a function's parameters say nothing of it. */
static enum wait_reason find_hint(const struct reason_hint *hints, size_t count, const char *name)
{
    for (size_t i = 0; name && i < count; i++) {
        if (matches_any(hints[i].patterns, name, strcspn(name, "(")))
            return hints[i].reason;
    }
    return REASON_UNKNOWN;
}

static bool is_of_system(const struct catalog *catalog, uint32_t function)
{
    const char *module = catalog_module_name(catalog, function);

    return module && (catalog_is_syscall(catalog, function) || text_after(module, "[kernel") ||
                      matches_any(system_modules, module, strlen(module)));
}

bool idleness_is_plumbing(const struct catalog *catalog, uint32_t function)
{
    static const char *const prefixes[] = {
        "std::", "void std::", "__gthread", "core::", "<std::", "<core::", "_start"};
    const char *name = catalog->functions.items[function].name;

    for (size_t i = 0; name && i < COUNT_OF(prefixes); i++) {
        if (text_after(name, prefixes[i]))
            return true;
    }
    return is_of_system(catalog, function);
}

static enum wait_reason reason_of_futex(const struct wait_profile *waits, uint32_t stack)
{
    const struct wait_frame *frames = waits->intervals.frames.items;
    const struct function *functions = waits->catalog->functions.items;
    uint32_t caller = frames[stack].caller;
    enum wait_reason reason = REASON_UNKNOWN;

    stack = caller;
    for (size_t i = 0; stack && i < TELLING_FRAMES; stack = frames[stack].caller) {
        const char *name = functions[frames[stack].function].name;

        i += !functions[frames[stack].function].is_inlined;
        if (name && strcmp(name, lock_of_conditions) == 0)
            return REASON_LOCK;
        if (!reason)
            reason = find_hint(futex_hints, COUNT_OF(futex_hints), name);
    }
    if (reason || !caller)
        return reason ? reason : REASON_OTHER;

    /*
     * In a stripped C library, locks and condition variables have a public function on the stack.
     * pthread_join has none, as it jumps to a private one.
     */
    size_t private_frames = 0;
    for (stack = caller; stack && is_of_system(waits->catalog, frames[stack].function);
         stack = frames[stack].caller) {
        const char *name = functions[frames[stack].function].name;
        if (name && !strstr(name, "0x"))
            return REASON_OTHER;
        private_frames++;
    }
    return private_frames > 1 ? REASON_JOIN : REASON_OTHER;
}

enum wait_reason idleness_reason(const struct wait_profile *waits, const struct wait_group *group)
{
    const char *syscall = intervals_syscall(&waits->intervals, group->stack);

    if (group->state != STATE_BLOCKED)
        return REASON_PROCESSOR;
    if (!syscall)
        return intervals_lack_stack(&waits->intervals, group->stack) ? REASON_UNKNOWN
                                                                     : REASON_OTHER;
    if (text_after(syscall, "futex"))
        return reason_of_futex(waits, group->stack);
    if (matches_any("vfork clone clone3", syscall, strlen(syscall)))
        return REASON_JOIN;

    enum wait_reason reason = find_hint(syscall_hints, COUNT_OF(syscall_hints), syscall);
    if (reason == REASON_INPUT && group->is_uninterruptible)
        return REASON_DISK;
    return reason ? reason : REASON_OTHER;
}

static bool may_be_idle(const struct wait_group *group)
{
    return group->reason >= REASON_SLEEP;
}

/* A wait is not idle if a thread that was held up spent a fair part of it waiting on this one. */
static void keep_awaited(struct wait_profile *waits)
{
    const struct chain *all = waits->chains.all.items;
    struct wait_group *groups = waits->groups.items;
    AUTO_FREE uint64_t *awaited = memory_zeroed(waits->groups.count + 1, sizeof(*awaited));
    AUTO_FREE struct map by_waiter = {0};

    vector_each(chain, &waits->chains.all) {
        if (!chain->next || !chain->whole_time || may_be_idle(&groups[chain->group]))
            continue;

        for (uint32_t link = chain->next; link; link = all[link].next) {
            awaited[all[link].group] += chain->whole_time;
            map_add(&by_waiter, (uint64_t)chain->group << 32 | all[link].group, chain->whole_time);
        }
    }
    for (size_t id = 0; id < waits->groups.count; id++)
        groups[id].is_idle &= awaited[id] <= groups[id].whole_time / SLIGHT;

    /* Nor is it if it is the main reason for a lock's waits, however seldom that is contended. */
    map_each(slot, &by_waiter) {
        const struct wait_group *waiter = &groups[slot->key >> 32];
        struct wait_group *group = &groups[(uint32_t)slot->key];

        if (waiter->reason == REASON_LOCK && slot->value > waiter->whole_time / 4 * 3)
            group->is_idle = false;
    }
}

/*
 * A sleep or a read is the story if its threads otherwise work, or if no others do. The main
 * thread's wait for a condition is the story only if there is no other at all. Its wait for events
 * never is, for that is how an event loop or a prefork server rests.
 */
static void keep_only_stories(struct wait_profile *waits)
{
    AUTO_FREE uint64_t *busy = memory_zeroed(waits->families.count + 1, sizeof(*busy));
    AUTO_FREE uint64_t *running = memory_zeroed(waits->families.count + 1, sizeof(*running));
    uint64_t all_busy = 0;

    vector_each(group, &waits->groups) {
        if (group->state == STATE_RUNNING)
            running[group->family] += group->whole_time;
        if (!group->is_idle && group->state != STATE_READY) {
            busy[group->family] += group->whole_time;
            all_busy += group->whole_time;
        }
    }

    uint64_t kept = 0;
    vector_each(group, &waits->groups) {
        uint64_t slight = group->whole_time / SLIGHT;

        if (group->is_idle && (group->reason == REASON_SLEEP || group->reason == REASON_INPUT) &&
            (running[group->family] > slight || all_busy - busy[group->family] <= slight)) {
            group->is_idle = false;
            kept += group->whole_time;
        }
    }

    vector_each(group, &waits->groups) {
        if (waits->families.items[group->family].is_main && group->reason != REASON_JOIN &&
            group->reason != REASON_EVENTS && all_busy + kept <= group->whole_time / SLIGHT)
            group->is_idle = false;
    }
}

void idleness_judge(struct wait_profile *waits)
{
    vector_each(group, &waits->groups) {
        /* Threads that take turns to wait for a semaphore and to post it use it as a lock. */
        if (group->rival_time > group->whole_time / 2)
            group->reason = REASON_LOCK;
        group->is_idle = may_be_idle(group);
    }
    keep_awaited(waits);
    keep_only_stories(waits);
}
