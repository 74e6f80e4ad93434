/*
 * An enclave that copies out and chooses its own counted functions: adaptive_enclave CLOCK WORK
 * [BUFFER]. CLOCK is none, ticks or ns, and moves only when the program says so.
 */
#include "traced.h"

#include <sonde/enclave.h>
#include <sonde/host.h>

#define FREQUENT_CALLS 100
#define SHORT_TICKS 1000

static uint64_t ticks;

UNTRACED uint64_t read_ticks(void)
{
    return ticks;
}

UNTRACED void copy_out(void)
{
    static char parcel[SONDE_ENCLAVE_SMALLEST_COPY];

    for (size_t size; (size = sonde_enclave_copy_out(parcel, sizeof(parcel)));) {
        if (sonde_host_append("trace.bin", parcel, size) != 0)
            abort();
    }
}

TRACED void brief(void)
{
    ticks += 10;
}

TRACED void lengthy(void)
{
    ticks += 2 * (uint64_t)SHORT_TICKS;
}

TRACED void rare(void)
{
    ticks++;
}

TRACED void descend(int depth)
{
    ticks += 100;
    if (depth > 1)
        descend(depth - 1);
    WORK();
}

TRACED void command(void)
{
    REPEAT(100000)
        brief();
    REPEAT(500)
        lengthy();
    descend(1000);
    WORK();
}

/* Far more events than the buffer holds. */
UNTRACED void run_commands(void)
{
    REPEAT(3) {
        command();
        copy_out();
    }

    sonde_phase_begin("last");
    command();
    sonde_phase_end();

    sonde_pause();
    command();
    sonde_resume();
}

UNTRACED void run_rarely(void)
{
    REPEAT(3 * FREQUENT_CALLS) {
        rare();
        ticks += 20000000;
    }
}

UNTRACED void overflow(void)
{
    command();
    REPEAT(100000)
        lengthy();
    command();
    copy_out();
}

#define TEN(make, prefix)                                                           \
    make(prefix##0) make(prefix##1) make(prefix##2) make(prefix##3) make(prefix##4) \
        make(prefix##5) make(prefix##6) make(prefix##7) make(prefix##8) make(prefix##9)
#define FORTY(make) TEN(make, leaf_1) TEN(make, leaf_2) TEN(make, leaf_3) TEN(make, leaf_4)
#define ADDRESS(name) name,

FORTY(LEAF)

UNTRACED void run_many(void)
{
    static void (*const leaves[])(void) = {FORTY(ADDRESS)};

    for (size_t leaf = 0; leaf < sizeof(leaves) / sizeof(*leaves); leaf++) {
        REPEAT(3 * FREQUENT_CALLS)
            leaves[leaf]();
        copy_out();
    }
}

SONDE_NO_TRACE int main(int count, char **arguments)
{
    static uint64_t memory[SONDE_ENCLAVE_MEMORY(1) / sizeof(uint64_t)];
    static uint64_t buffer[1 << 14];
    const char *work = arguments[2];
    struct sonde_enclave_port port = {
        .memory = memory,
        .memory_size = sizeof(memory),
        .thread_identity = strcmp(work, "threads") == 0 ? (uintptr_t(*)(void))read_ticks : NULL,
        .read_clock = strcmp(arguments[1], "none") != 0 ? read_ticks : NULL,
        .clock_hz = strcmp(arguments[1], "ns") == 0 ? 1000000000 : 0,
    };
    size_t size = count > 3 ? (size_t)number(arguments[3]) : sizeof(buffer);

    enum sonde_enclave_result result =
        sonde_enclave_start_adaptive(&port, buffer, size, FREQUENT_CALLS, SHORT_TICKS);
    if (strcmp(work, "commands") == 0)
        run_commands();
    else if (strcmp(work, "rarely") == 0)
        run_rarely();
    else if (strcmp(work, "overflow") == 0)
        overflow();
    else if (strcmp(work, "many") == 0)
        run_many();

    sonde_enclave_stop();
    copy_out();
    return (int)result;
}
