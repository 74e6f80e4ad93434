/* Cortex-M firmware's call probes and tasks, from a ring in its memory. See docs/rtt.md. */
#include "capture/rtt/session.h"
#include "capture/table.h"
#include "decode/coresight/rates.h"
#include "os/files.h"
#include "symbols/image_cache.h"

#define SETTING(member) offsetof(struct rtt_settings, member)

static const struct option_spec rtt_options[] = {
    {"file", 'f', OPTION_LIST, SETTING(openocd.scripts), "SCRIPT",
     "start OpenOCD with this script; repeatable"},
    {"command", 'c', OPTION_LIST, SETTING(openocd.commands), "TCL",
     "and with this command, in its place among the scripts"},
    {"openocd", 0, OPTION_TEXT, SETTING(openocd.program), "PROGRAM", "(default: openocd)"},
    {"connect", 0, OPTION_TEXT, SETTING(openocd.connect), "[HOST:]PORT",
     "join a running OpenOCD at its Tcl port, usually 6666"},
    {"flash", 0, OPTION_FLAG, SETTING(flashes), NULL, "program the first --elf, and reset"},
    {"reset", 0, OPTION_FLAG, SETTING(resets), NULL, "start the firmware afresh"},
    {"start-at", 0, OPTION_TEXT, SETTING(start_at), "SYMBOL",
     "begin when the firmware gets here (default after a reset: main)"},
    {"cpu-hz", 0, OPTION_TEXT, SETTING(cpu_hz), "RATE",
     "the core's clock, as in 48M, for times in seconds (default: in cycles)"},
    {"adaptive", 0, OPTION_FLAG, SETTING(is_adaptive), NULL,
     "only count the short functions that would overfill the link"},
    {"short", 0, OPTION_COUNT, SETTING(short_time), "CYCLES",
     "with --adaptive: calls under this are short (default: 65536)"},
    {"keep-timed", 0, OPTION_LIST, SETTING(kept_timed), "GLOB",
     "with --adaptive: always time these functions, 4 at most; repeatable"},
    {0},
};

static bool check_rtt(const void *untyped, const struct capture_plan *plan, struct error *error)
{
    const struct rtt_settings *settings = untyped;
    bool starts_openocd = settings->openocd.scripts.count || settings->openocd.commands.count;
    uint64_t hertz;

    if (starts_openocd == (settings->openocd.connect != NULL)) {
        error_set(error, ERROR_USAGE, "%s",
                  starts_openocd ? "-f and --connect do not go together"
                                 : "sonde needs to know how to reach the chip");
        return error_advise(error, "give an OpenOCD script, as in -f board/st_nucleo_l073rz.cfg, "
                                   "or --connect to a running one");
    }
    if (!plan->images->search.elf_files.count)
        return error_set(error, ERROR_USAGE,
                         "sonde needs the firmware's symbols to find the probe: pass --elf");
    if (plan->command)
        return error_set(error, ERROR_USAGE, "rtt records firmware, and runs no command");
    if ((settings->short_time || settings->kept_timed.count) && !settings->is_adaptive)
        return error_set(error, ERROR_USAGE, "--short and --keep-timed are for --adaptive");
    if (settings->short_time > UINT32_MAX)
        return error_set(error, ERROR_USAGE, "--short must fit the chip's clock of 32 bits");
    return rates_parse("--cpu-hz", settings->cpu_hz, &hertz, error);
}

static struct capture *open_rtt(const void *settings, const struct capture_plan *plan,
                                struct error *error)
{
    return rtt_session_open(settings, plan, error);
}

static void diagnose_rtt(finding_list *findings)
{
    char *path = path_of_command("openocd");

    if (path)
        finding_add(findings, VERDICT_GOOD, "OpenOCD", path, NULL);
    else
        finding_add(findings, VERDICT_LIMITED, "OpenOCD",
                    text_copy("not installed, so only --connect works"),
                    "install it: apt install openocd");
}

const struct source rtt_source = {
    .name = "rtt",
    .summary = "Cortex-M calls, marks and RTOS tasks, from probes, through OpenOCD",
    .examples = "sonde record rtt --elf fw.elf -f board.cfg --duration 5s\n"
                "sonde record rtt --elf fw.elf -f board.cfg --flash --adaptive --cpu-hz 48M\n",
    .top_example = "sonde top rtt --elf fw.elf -f board.cfg --adaptive\n",
    .options = rtt_options,
    .settings_size = sizeof(struct rtt_settings),
    .check = check_rtt,
    .open = open_rtt,
    .diagnose = diagnose_rtt,
};
