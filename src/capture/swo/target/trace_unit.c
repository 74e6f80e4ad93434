#include "capture/swo/target/trace_unit.h"

#include "capture/openocd/registers.h"
#include "capture/openocd/usb_link.h"
#include "os/time.h"

#include <inttypes.h>

/* OpenOCD asks the debug probe for trace every millisecond, between commands. */
#define QUIET_TIME (2 * MILLISECOND)
#define QUIET_ROUNDS 3
#define LONGEST_DRAIN (2 * SECOND)
#define LONGEST_BUSY SECOND

/* Where a chip has both, the pin belongs to the one that is called swo. */
#define FIND_TPIU                                                            \
    "set sonde_tpiu [lindex [tpiu names] 0]; "                               \
    "foreach sonde_name [tpiu names] "                                       \
    "{if {[string match *.swo $sonde_name]} {set sonde_tpiu $sonde_name}}; " \
    "set sonde_options {}; "                                                 \
    "foreach sonde_name {-protocol -traceclk -pin-freq -formatter -output} " \
    "{lappend sonde_options $sonde_name [$sonde_tpiu cget $sonde_name]}"

/* An ST-Link V2 manages the first, and every debug probe with SWO the last. */
static const uint64_t baud_limits[] = {2000000, 1000000, 500000, 115200};

bool trace_unit_take_over(struct trace_unit *trace_unit, struct error *error)
{
    struct cortex_m *core = trace_unit->core;

    if (!core->can_sample) {
        error_set(error, ERROR_UNSUPPORTED, "this core cannot send PC samples over SWO");
        return error_advise(error, "a Cortex-M0, M0+ or M23 never can: use --poll");
    }

    srand48((long)time_now());
    trace_unit->has_tpiu_object = openocd_run(&core->openocd, IGNORED_ERROR, FIND_TPIU);
    if (!chip_identify(&trace_unit->chip, core, trace_unit->has_tpiu_object, error))
        return false;

    trace_unit->usb_bytes = usb_link_capacity(&core->openocd);
    trace_unit->is_attached = cortex_m_read(core, ITM_TCR, &trace_unit->original_tcr, error) &&
                              cortex_m_read(core, ITM_TER, &trace_unit->original_ter, error);

    /* Before 0.12, an idle OpenOCD sleeps for 100 ms, in which a debug probe's buffer overflows. */
    return trace_unit->is_attached &&
           openocd_run(&core->openocd, error, "tcl_trace on%s",
                       trace_unit->has_tpiu_object ? "" : "; catch {poll_period 1}");
}

static bool open_link(struct trace_unit *trace_unit, uint64_t trace_hertz, uint64_t baud,
                      struct error *error)
{
    struct openocd *openocd = &trace_unit->core->openocd;

    trace_unit->baud = baud;
    if (!trace_unit->has_tpiu_object)
        return openocd_run(openocd, error,
                           "catch {tpiu config disable}; tpiu config internal - uart off %" PRIu64
                           " %" PRIu64,
                           trace_hertz, baud);

    /* The probe may settle for another baud. */
    return openocd_run(
               openocd, error,
               "$sonde_tpiu disable; $sonde_tpiu configure -protocol uart -traceclk %" PRIu64
               " -pin-freq %" PRIu64 " -formatter off -output -; $sonde_tpiu enable; "
               "$sonde_tpiu cget -pin-freq",
               trace_hertz, baud) &&
           openocd_number(openocd, &trace_unit->baud, error);
}

static bool choose_link(struct trace_unit *trace_unit, uint64_t trace_hertz, struct error *error)
{
    uint64_t asked = trace_unit->asked.baud;

    if (asked && !rates_check_baud(trace_hertz, asked, error))
        return false;
    if (asked && !open_link(trace_unit, trace_hertz, asked, error)) {
        error_prefix(error, "the probe cannot take SWO at %s", rates_figure(asked, "baud").text);
        return error_advise(error, "lower --baud, or leave it out");
    }
    if (asked)
        return true;

    error_set(error, ERROR_UNSUPPORTED, "no baud divides from %s",
              rates_figure(trace_hertz, "Hz").text);
    for (size_t i = 0; i < COUNT_OF(baud_limits); i++) {
        uint64_t baud = rates_baud_up_to(trace_hertz, baud_limits[i]);
        if (baud && open_link(trace_unit, trace_hertz, baud, error))
            return true;
    }
    error_prefix(error, "the probe cannot take SWO");
    return error_advise(error, "--poll samples without it");
}

/* The other fields may change only while the ITM is disabled, and has sent what it holds. */
static bool control_itm(struct cortex_m *core, uint32_t control, struct error *error)
{
    uint64_t limit = time_now() + LONGEST_BUSY;
    uint32_t found;

    if (!cortex_m_read(core, ITM_TCR, &found, error))
        return false;
    if (!((found ^ control) & ~ITM_BUSY))
        return true;
    if (!cortex_m_write(core, ITM_TCR, found & ~ITM_ITMENA, error))
        return false;

    for (bool is_late = false; !is_late;) {
        is_late = time_now() >= limit;
        if (!cortex_m_read(core, ITM_TCR, &found, error))
            return false;
        if (!(found & ITM_BUSY))
            return cortex_m_write(core, ITM_TCR, control, error);
    }
    error_set(error, ERROR_TARGET, "the ITM stays busy, so nothing is taking its trace");
    return error_advise(error, "check that the chip's trace clock is on, or use --poll");
}

bool trace_unit_tune(struct trace_unit *trace_unit, uint64_t hertz, struct error *error)
{
    struct cortex_m *core = trace_unit->core;
    bool is_stamped = swo_is_stamped(trace_unit->settings);
    uint32_t control =
        ITM_BUS_ID_1 | ITM_TXENA | ITM_SYNCENA | ITM_ITMENA | (is_stamped ? ITM_TSENA : 0);
    uint64_t trace_hertz = trace_unit->asked.trace;

    trace_unit->hertz = hertz;
    if (!chip_open_pin(&trace_unit->chip, core, hertz, &trace_hertz, error) ||
        !choose_link(trace_unit, trace_hertz, error))
        return false;

    struct link_budget budget = {hertz, trace_unit->baud, is_stamped, trace_unit->settings->period,
                                 trace_unit->usb_bytes};
    if (!rates_choose_periods(&budget, trace_unit->periods, error))
        return false;

    trace_unit->sample_bytes = rates_bytes_for(&budget, trace_unit->periods[0]);
    return cortex_m_write(core, ITM_LAR, LAR_KEY, error) && control_itm(core, control, error) &&
           cortex_m_write(core, ITM_TER, UINT32_MAX, error);
}

/* Tap and preset may change only while sampling is off, so there are two writes. */
static bool program(struct trace_unit *trace_unit, bool pauses_counter, struct error *error)
{
    uint64_t period = trace_unit->periods[trace_unit->turns++ % COUNT_OF(trace_unit->periods)];
    bool is_long = period > RATES_MOST_TAPS * RATES_SHORT_TAP;
    uint32_t taps = (uint32_t)(period / (is_long ? RATES_LONG_TAP : RATES_SHORT_TAP));

    /* A first sample that always came a whole period in would slight what comes early. */
    uint32_t control = (taps - 1) << DWT_POSTPRESET_SHIFT |
                       ((uint32_t)lrand48() % taps) << DWT_POSTINIT_SHIFT |
                       (is_long ? DWT_CYCTAP : 0) | DWT_SYNCTAP_24 |
                       (trace_unit->settings->traces_exceptions ? DWT_EXCTRCENA : 0);

    trace_unit->period = period;
    trace_unit->is_sampling = true;
    return openocd_run(&trace_unit->core->openocd, error,
                       "mww 0x%x 0x%" PRIx32 "; mww 0x%x 0x%" PRIx32, DWT_CTRL,
                       control | (pauses_counter ? 0 : DWT_CYCCNTENA), DWT_CTRL,
                       control | DWT_CYCCNTENA | DWT_PCSAMPLENA);
}

bool trace_unit_start(struct trace_unit *trace_unit, struct error *error)
{
    return trace_unit->is_sampling ||
           (program(trace_unit, false, error) &&
            data_trace_switch(&trace_unit->data_trace, trace_unit->core, true, error));
}

bool trace_unit_stop(struct trace_unit *trace_unit, struct error *error)
{
    bool was_sampling = trace_unit->is_sampling;

    trace_unit->is_sampling = false;
    return !was_sampling ||
           (data_trace_switch(&trace_unit->data_trace, trace_unit->core, false, error) &&
            cortex_m_write(trace_unit->core, DWT_CTRL, DWT_CYCCNTENA, error));
}

bool trace_unit_slip(struct trace_unit *trace_unit, struct error *error)
{
    return trace_unit->settings->period || program(trace_unit, true, error);
}

bool trace_unit_shift(struct trace_unit *trace_unit, struct cycle_count *count, struct error *error)
{
    return trace_unit->settings->period ||
           cycle_counter_shift(trace_unit->core, count, (uint32_t)lrand48() % RATES_LONG_TAP,
                               error);
}

/* Silence alone could be an OpenOCD that has not had its turn, so it has to answer in between. */
bool trace_unit_drain(struct trace_unit *trace_unit, struct error *error)
{
    struct openocd *openocd = &trace_unit->core->openocd;
    uint64_t limit =
        time_now() + (trace_unit->core->is_halted ? LONGEST_DRAIN : LONGEST_DRAIN / 10);

    for (unsigned quiet = 0; trace_unit->baud && quiet < QUIET_ROUNDS && time_now() < limit;) {
        uint64_t total = openocd->trace_total;
        if (!openocd_listen(openocd, QUIET_TIME, error) || !openocd_run(openocd, error, "list"))
            return false;
        quiet = openocd->trace_total == total ? quiet + 1 : 0;
    }
    return true;
}

bool trace_unit_restore(struct trace_unit *trace_unit, struct error *error)
{
    struct cortex_m *core = trace_unit->core;
    if (!trace_unit->is_attached)
        return true;

    trace_unit->is_attached = false;
    return cortex_m_write(core, ITM_TER, trace_unit->original_ter, error) &&
           control_itm(core, trace_unit->original_tcr, error) &&
           chip_restore(&trace_unit->chip, core, error) &&
           (!trace_unit->baud ||
            openocd_run(&core->openocd, error, "%s",
                        trace_unit->has_tpiu_object
                            ? "$sonde_tpiu disable; catch {$sonde_tpiu configure {*}$sonde_options}"
                            : "catch {tpiu config disable}"));
}
