#include "capture/swo/settings.h"

#include "capture/swo/phase_breakpoints.h"
#include "decode/coresight/rates.h"
#include "symbols/rtos/rtos.h"

#define SETTING(member) offsetof(struct swo_settings, member)

const struct option_spec swo_options[] = {
    {"file", 'f', OPTION_LIST, SETTING(scripts), "SCRIPT",
     "start OpenOCD with this script; repeatable"},
    {"command", 'c', OPTION_LIST, SETTING(commands), "TCL",
     "and with this command, in its place among the scripts"},
    {"openocd", 0, OPTION_TEXT, SETTING(openocd), "PROGRAM", "(default: openocd)"},
    {"connect", 0, OPTION_TEXT, SETTING(connect), "[HOST:]PORT",
     "join a running OpenOCD at its Tcl port, usually 6666"},
    {"input", 0, OPTION_TEXT, SETTING(input), "PATH|[HOST]:PORT",
     "read a serial port, FIFO or TCP port; something else sets up the chip"},
    {"flash", 0, OPTION_FLAG, SETTING(flashes), NULL, "program the first --elf, and reset"},
    {"reset", 0, OPTION_FLAG, SETTING(resets), NULL, "start the firmware afresh"},
    {"start-at", 0, OPTION_TEXT, SETTING(start_at), "SYMBOL",
     "begin when the firmware gets here, with its clock set up"},
    {"phase", 0, OPTION_LIST, SETTING(phases), "NAME=START[..END]",
     "sample from this function to END, or to its return; repeatable"},
    {"repeat", 0, OPTION_COUNT, SETTING(repeat), "N",
     "end after N runs of each phase (default: 1, or all in --duration)"},
    {"exceptions", 0, OPTION_FLAG, SETTING(traces_exceptions), NULL,
     "trace and time exception handlers too"},
    {"watch", 0, OPTION_LIST, SETTING(variables), "VARIABLE",
     "put each value written to this symbol or address on the timeline; up to 4"},
    {"rtos", 0, OPTION_CHOICE, SETTING(rtos), RTOS_CHOICES, RTOS_HELP},
    {"print", 0, OPTION_FLAG, SETTING(prints), NULL, "show the firmware's printf as it comes"},
    {"poll", 0, OPTION_FLAG, SETTING(polls), NULL,
     "sample through the debug port, with no SWO pin"},
    {"cpu-hz", 0, OPTION_TEXT, SETTING(cpu_hz), "RATE",
     "the core's clock, as in 168M (default: measure it)"},
    {"trace-hz", 0, OPTION_TEXT, SETTING(trace_hz), "RATE",
     "the TPIU's clock, where it is not the core's"},
    {"baud", 0, OPTION_TEXT, SETTING(baud), "RATE",
     "the SWO pin's speed (default: the fastest up to 2M that the debug probe takes)"},
    {"period", 0, OPTION_COUNT, SETTING(period), "CYCLES",
     "sample at this fixed period (default: the shortest that fits, varied)"},
    {"trace-id", 0, OPTION_COUNT, SETTING(trace_id), "N",
     "with --input: which source of a TPIU-framed stream"},
    {0},
};

bool swo_parse_rates(const struct swo_settings *settings, struct swo_rates *rates,
                     struct error *error)
{
    *rates = (struct swo_rates){0};
    return rates_parse("--cpu-hz", settings->cpu_hz, &rates->cpu, error) &&
           rates_parse("--trace-hz", settings->trace_hz, &rates->trace, error) &&
           rates_parse("--baud", settings->baud, &rates->baud, error);
}

static bool check_connection(const struct swo_settings *settings, struct error *error)
{
    bool starts_openocd = settings->scripts.count || settings->commands.count;
    int connections = starts_openocd + (settings->connect != NULL) + (settings->input != NULL);

    if (connections != 1) {
        error_set(error, ERROR_USAGE, "%s",
                  connections ? "-f, --connect and --input do not go together"
                              : "sonde needs to know how to reach the chip");
        return error_advise(error,
                            "give an OpenOCD script, as in -f board/stm32f4discovery.cfg, "
                            "or --connect to a running one, or --input for another debug probe");
    }
    if (settings->input &&
        (settings->flashes || settings->resets || settings->start_at || settings->phases.count ||
         settings->polls || swo_is_stamped(settings) || settings->trace_hz)) {
        error_set(error, ERROR_USAGE,
                  "--input only listens, so it cannot control or set up the chip");
        return error_advise(error, "--flash, --reset, --start-at, --phase, --exceptions, --watch, "
                                   "--poll and --trace-hz need OpenOCD: use -f or --connect");
    }
    if (settings->rtos >= RTOS_FIRST_KIND && (settings->input || settings->polls))
        return error_set(error, ERROR_USAGE,
                         "--rtos needs OpenOCD and the SWO pin, so neither --input nor --poll");
    if (settings->trace_id && !settings->input)
        return error_set(error, ERROR_USAGE,
                         "--trace-id is for --input: through OpenOCD there is one source");
    if (settings->polls && (settings->traces_exceptions || settings->baud || settings->period))
        return error_set(error, ERROR_USAGE,
                         "--exceptions, --baud and --period need SWO, which --poll does not use");
    if (settings->polls && (settings->variables.count || settings->prints))
        return error_set(error, ERROR_USAGE,
                         "--watch and --print need SWO, which --poll does not use");
    return true;
}

/* What can be seen not to fit before a debug probe is touched. */
static bool check_budget(const struct swo_settings *settings, struct error *error)
{
    struct swo_rates rates;
    uint64_t periods[2];

    if (!swo_parse_rates(settings, &rates, error) || !rates_check_period(settings->period, error))
        return false;
    if (settings->input || !rates.cpu || !rates.baud)
        return true;

    struct link_budget budget = {rates.cpu, rates.baud, swo_is_stamped(settings), settings->period};
    return rates_check_baud(rates.trace ? rates.trace : rates.cpu, rates.baud, error) &&
           rates_choose_periods(&budget, periods, error);
}

bool swo_check(const void *untyped, const struct capture_plan *plan, struct error *error)
{
    const struct swo_settings *settings = untyped;

    if (settings->flashes && !plan->images->search.elf_files.count)
        return error_set(error, ERROR_USAGE, "--flash needs the firmware: pass it with --elf");
    if (settings->repeat && !settings->phases.count)
        return error_set(error, ERROR_USAGE,
                         "--repeat counts the runs of phases: name one with --phase");
    vector_each(phase, &settings->phases) {
        if (!phase_breakpoints_check(*phase, error))
            return false;
    }
    return check_connection(settings, error) && rates_check_trace_id(settings->trace_id, error) &&
           check_budget(settings, error);
}
