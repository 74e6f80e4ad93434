#include "capture/openocd/usb_link.h"

#include "os/time.h"

/* CMSIS-DAP's DAP_Info, and what comes before the trace in a reply to DAP_SWO_Data. */
#define INFO_TRACE_BUFFER 0xfd
#define INFO_PACKET_SIZE 0xff
#define DATA_HEADER_SIZE 4

/* OpenOCD asks every ST-Link for this much. */
#define ST_LINK_BUFFER 4096

/* A buffer has to last while the host is busy with something else. */
#define HOST_DELAY (16 * MILLISECOND)

/* The fastest round counts, as the others were held up by the host. */
#define TIMED_ROUNDS 6
#define TRIPS_A_ROUND 8

/* OpenOCD shows the answer's length, and then only three bytes of it. 0 if it gives none. */
static uint64_t ask_probe(struct openocd *openocd, unsigned item)
{
    static const char label[] = "Returned data";
    char *next = NULL;
    uint64_t value = 0;

    if (openocd_run(openocd, IGNORED_ERROR, "capture {cmsis-dap cmd 0 %u}", item))
        next = strstr(openocd->answer, label);
    if (!next)
        return 0;

    uint64_t length = strtoul(next + strlen(label), &next, 16);
    for (unsigned i = 0; i < MIN(length, 3); i++)
        value |= (strtoul(next, &next, 16) & 0xff) << 8 * i;
    return value;
}

static uint64_t time_round_trip(struct openocd *openocd)
{
    uint64_t shortest = UINT64_MAX;

    /* OpenOCD would poll the core before each command, which is another trip. */
    bool was_polling = openocd_run(openocd, IGNORED_ERROR, "poll") &&
                       strstr(openocd->answer, "background polling: on") &&
                       openocd_run(openocd, IGNORED_ERROR, "poll off");

    for (unsigned round = 0; round < TIMED_ROUNDS; round++) {
        uint64_t start = time_now();
        openocd_run(openocd, IGNORED_ERROR,
                    "for {set sonde_trip 0} {$sonde_trip < %u} {incr sonde_trip} "
                    "{capture {cmsis-dap cmd 0 %u}}",
                    TRIPS_A_ROUND, INFO_PACKET_SIZE);
        uint64_t elapsed = time_now() - start;
        shortest = MIN(shortest, elapsed);
    }

    if (was_polling)
        openocd_run(openocd, IGNORED_ERROR, "poll on");
    return MAX(shortest / TRIPS_A_ROUND, 1);
}

/* OpenOCD fetches one packet of trace, and waits for it before it asks for the next. */
static uint64_t measure_cmsis_dap(struct openocd *openocd)
{
    uint64_t packet = ask_probe(openocd, INFO_PACKET_SIZE);
    uint64_t buffer = ask_probe(openocd, INFO_TRACE_BUFFER);
    if (packet <= DATA_HEADER_SIZE)
        return 0;

    uint64_t capacity = (packet - DATA_HEADER_SIZE) * SECOND / time_round_trip(openocd);
    return buffer ? MIN(capacity, buffer * SECOND / HOST_DELAY) : capacity;
}

uint64_t usb_link_capacity(struct openocd *openocd)
{
    if (!openocd_run(openocd, IGNORED_ERROR, "adapter name"))
        return 0;
    if (strcmp(openocd->answer, "hla") == 0 || strcmp(openocd->answer, "st-link") == 0)
        return ST_LINK_BUFFER * SECOND / HOST_DELAY;
    return strcmp(openocd->answer, "cmsis-dap") == 0 ? measure_cmsis_dap(openocd) : 0;
}
