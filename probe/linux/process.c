#include "process.h"

#include "modules.h"
#include "system.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#define WAIT_NANOSECONDS 100000

struct sonde_probe sonde_process_probe;

static long announced_pid;

SONDE_LOCAL uint64_t read_monotonic_clock(void)
{
    long time[2] = {0, 0};

    system_call(SYS_clock_gettime, CLOCK_MONOTONIC, (long)time, 0, 0);
    return (uint64_t)time[0] * 1000000000 + (uint64_t)time[1];
}

/* Waits for as long as the recorder lives. The counter clock is for code that may not trap. */
SONDE_LOCAL bool wait_for_recorder(uint32_t round)
{
    (void)round;

    if (sonde_process_probe.clock == SONDE_CLOCK_COUNTER) {
        sonde_relax();
    } else {
        long duration[2] = {0, WAIT_NANOSECONDS};
        system_call(SYS_nanosleep, (long)duration, 0, 0, 0);
    }
    return true;
}

static const struct sonde_port linux_port = {
    .read_clock = read_monotonic_clock,
    .locate = sonde_modules_locate,
    .wait = wait_for_recorder,
};

/* Not getenv(): shells, for one, replace it. */
SONDE_LOCAL const char *find_variable(const char *prefix)
{
    for (char **entry = environ; entry && *entry; entry++) {
        size_t length = 0;
        while (prefix[length] && (*entry)[length] == prefix[length])
            length++;
        if (!prefix[length])
            return *entry + length;
    }
    return NULL;
}

/* Returns the descriptor that the text spells, or -1 if it is no number. */
SONDE_LOCAL int parse_descriptor(const char *text)
{
    int number = 0;

    do {
        if (*text < '0' || *text > '9' || number > 100000000)
            return -1;
        number = number * 10 + (*text - '0');
    } while (*++text);
    return number;
}

/* With no room for the whole region, as under `ulimit -v`, at least say that something is lost. */
SONDE_LOCAL void confess(int descriptor, size_t size)
{
    struct sonde_region *header =
        size < SONDE_REGION_MIN_SIZE
            ? MAP_FAILED
            : mmap(NULL, sizeof(*header), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (header == MAP_FAILED)
        return;

    if (header->magic == SONDE_REGION_MAGIC && header->version == SONDE_REGION_VERSION)
        flag_add((sonde_flag *)&header->absentees, 1);
    munmap(header, sizeof(*header));
}

SONDE_LOCAL bool map_region(int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return false;

    size_t size = (size_t)status.st_size;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory == MAP_FAILED) {
        confess(descriptor, size);
        return false;
    }

    if (!sonde_probe_attach(&sonde_process_probe, memory, size, &linux_port)) {
        munmap(memory, size);
        return false;
    }

    /* A core dump would fault in every page of it. */
    system_call(SYS_madvise, (long)memory, (long)size, MADV_DONTDUMP, 0);
    return true;
}

const char *sonde_process_region_name(void)
{
    return find_variable("SONDE_REGION=");
}

bool sonde_process_attach(void)
{
    /* The caller of a set-id program must not choose a file for it to write. */
    const char *name = sonde_process_region_name();
    if (!name || getauxval(AT_SECURE))
        return false;

    int inherited = parse_descriptor(name);
    int descriptor = inherited >= 0 ? inherited : open(name, O_RDWR | O_CLOEXEC | O_NOCTTY);
    bool attached = descriptor >= 0 && map_region(descriptor);
    if (descriptor >= 0 && inherited < 0)
        close(descriptor);
    if (!attached)
        return false;

    uintptr_t clock = shared_load(&sonde_process_probe.region->clock);
    if (clock == SONDE_CLOCK_CPU && SONDE_HAS_CPU_CLOCK)
        sonde_probe_use_clock(&sonde_process_probe, SONDE_CLOCK_CPU);
    else if (clock != SONDE_CLOCK_COUNTER)
        sonde_probe_use_clock(&sonde_process_probe, SONDE_CLOCK_MONOTONIC);
    return true;
}

void sonde_process_announce(uint64_t exact_cost, uint64_t loose_cost)
{
    struct stat status;
    announced_pid = system_call(SYS_getpid, 0, 0, 0, 0);

    struct sonde_process_notice notice = {
        .pid = (uint64_t)announced_pid,
        .pid_namespace = stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0,
        .exact_cost = exact_cost,
        .loose_cost = loose_cost,
    };
    sonde_probe_announce(&sonde_process_probe, &notice);
}

long sonde_process_id(void)
{
    return announced_pid;
}
