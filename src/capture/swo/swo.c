/* Cortex-M firmware, by the samples, exceptions and text on its SWO pin. See docs/swo.md. */
#include "capture/swo/serial_input.h"
#include "capture/swo/session.h"
#include "capture/table.h"
#include "decode/coresight/pc_cache.h"
#include "os/files.h"

static struct capture *open_swo(const void *untyped, const struct capture_plan *plan,
                                struct error *error)
{
    const struct swo_settings *settings = untyped;

    if (!pc_cache_choose_images(NULL, plan->images, error))
        return NULL;
    return settings->input ? serial_input_open(settings, plan, error)
                           : swo_session_open(settings, plan, error);
}

static void diagnose_swo(finding_list *findings)
{
    char *path = path_of_command("openocd");

    if (path)
        finding_add(findings, VERDICT_GOOD, "OpenOCD", path, NULL);
    else
        finding_add(findings, VERDICT_LIMITED, "OpenOCD",
                    text_copy("not installed, so only --connect and --input work"),
                    "install it: apt install openocd");
}

const struct source swo_source = {
    .name = "swo",
    .summary = "Cortex-M PC samples, exceptions and printf, through OpenOCD",
    .examples =
        "sonde record swo --elf fw.elf -f board/stm32f4discovery.cfg --cpu-hz 168M --duration 5s\n"
        "sonde record swo --elf fw.elf -f board.cfg --flash --phase sign=sign_message --repeat 20\n"
        "sonde record swo --elf fw.elf -f board/st_nucleo_h743zi.cfg --print --watch level\n"
        "sonde record swo --elf fw.elf --connect 6666 --poll --duration 10s\n"
        "sonde record swo --elf fw.elf --input /dev/ttyUSB0 --baud 2M\n",
    .top_example = "sonde top swo --elf fw.elf -f board/stm32f4discovery.cfg --cpu-hz 168M\n",
    .options = swo_options,
    .settings_size = sizeof(struct swo_settings),
    .check = swo_check,
    .open = open_swo,
    .diagnose = diagnose_swo,
};
