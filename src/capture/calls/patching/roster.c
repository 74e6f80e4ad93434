#include "capture/calls/patching/roster.h"

#include "agent/layout.h"
#include "capture/calls/outer_ids.h"
#include "capture/calls/patching/areas.h"
#include "os/files.h"
#include "os/time.h"

#include <fcntl.h>
#include <unistd.h>

/* Sweeping takes this share of a processor at most. */
#define SHORTEST_INTERVAL (20 * MILLISECOND)
#define SWEEPING_SHARE 50

/* Where it lies. A program that has called exec since has none there, and is left alone. */
struct known_roster {
    uint64_t area;
    struct area_header header;
    id_list dead; /* by state: the last thread that was found so */
};

static struct known_roster *locate(pid_t pid, int memory)
{
    struct known_roster *roster = memory_new(struct known_roster);
    struct memory_map map = {0};

    memory_map_read(&map, pid);
    AUTO_FREE area_list areas = areas_find(&map, memory);
    if (areas_agent(&areas))
        *roster = (struct known_roster){areas_agent(&areas)->start, areas_agent(&areas)->header};
    memory_map_free(&map);
    return roster;
}

/* The list is read before the threads are looked for, so that none in it is too new to be found. */
static void sweep(struct known_roster *roster, const struct process *process, int memory)
{
    static const uint64_t key = SONDE_KEY_OF_DEAD;
    static struct sonde_agent_roster copy;
    struct area_header header;
    struct outer_ids ids = {0};
    uint64_t place = roster->header.roster;
    size_t head = offsetof(struct sonde_agent_roster, threads);

    if (file_read_at(memory, &header, sizeof(header), roster->area) != sizeof(header) ||
        memcmp(&header, &roster->header, sizeof(header)) != 0 ||
        file_read_at(memory, &copy, head, place) != (ssize_t)head ||
        copy.used > SONDE_AGENT_THREADS ||
        file_read_at(memory, copy.threads, copy.used * sizeof(*copy.threads), place + head) <= 0)
        return;

    for (size_t i = 0; i < copy.used; i++) {
        uint64_t id = copy.threads[i].id;

        if (id != *vector_reach(&roster->dead, i) && !outer_ids_find(&ids, process, id) &&
            pwrite(memory, &key, sizeof(key), (off_t)copy.threads[i].state) > 0)
            roster->dead.items[i] = (uint32_t)id;
    }
    outer_ids_free(&ids);
}

void rosters_sweep(struct rosters *rosters, const struct processes *processes)
{
    uint64_t start = time_now();
    struct map living = {0};
    if (start < rosters->next_pass)
        return;

    vector_each(entry, &processes->all) {
        const struct process *process = *entry;
        if (!process->is_patched || process->is_dead || !process->outer_pid)
            continue;

        AUTO_FREE char *path = text_format("/proc/%d/mem", process->outer_pid);
        AUTO_CLOSE int memory = open(path, O_RDWR | O_CLOEXEC);
        struct known_roster *roster = map_get_pointer(&rosters->by_key, process->key);

        map_remove(&rosters->by_key, process->key);
        roster = roster ? roster : locate(process->outer_pid, memory);
        map_put(&living, process->key, (uintptr_t)roster);
        sweep(roster, process, memory);
    }

    rosters_free(rosters);
    rosters->by_key = living;
    rosters->next_pass = start + MAX(SHORTEST_INTERVAL, SWEEPING_SHARE * (time_now() - start));
}

void rosters_free(struct rosters *rosters)
{
    map_each(slot, &rosters->by_key)
        vector_free(&((struct known_roster *)(uintptr_t)slot->value)->dead);
    map_free_with_values(&rosters->by_key);
}
