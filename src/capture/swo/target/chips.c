#include "capture/swo/target/chips.h"

#include "capture/openocd/registers.h"
#include "decode/coresight/rates.h"

/* RM0433: the debug infrastructure as the core's own bus sees it, and the clock tree. */
#define H7_FUNNEL_CONTROL 0x5c004000U
#define H7_FUNNEL_LAR 0x5c004fb0U
#define H7_SWO_LAR 0x5c003fb0U
#define H7_FUNNEL_CORES 3U
#define H7_RCC_CFGR 0x58024410U
#define H7_RCC_D1CFGR 0x58024418U
#define H7_RCC_PLL1DIVR 0x58024430U
#define H7_SOURCE_PLL 3U

/* nRF52840 Product Specification: FICR's INFO.PART, and CLOCK's TRACECONFIG. */
#define NRF52_PART 0x10000100U
#define NRF52_TRACECONFIG 0x4000055cU
#define NRF52_TRACEMUX_SERIAL (1U << 16)
#define NRF52_FASTEST_TRACE UINT64_C(32000000)
#define NRF52_TRACE_SPEEDS 4

/* Each family's target script defines a procedure of its own. */
#define H7_SIGN "stm32h7x_dbgmcu_mmw"
#define NRF52_SIGN "nrf52_recover"
#define PSOC6_SIGN "psoc6_deassert_post"

/*
 * A TPIU is on its core's access port, which a target that leaves it to be found does not tell.
 * The H7's script makes no object for an ST-Link's own protocol, which reaches only port 0.
 * OpenOCD 0.11 fails all of this.
 */
const char chip_tpiu_script[] =
    "catch {if {![llength [tpiu names]]} {"
    "set sonde_port 0; set sonde_base 0xE0040000; "
    "catch {set sonde_given [[target current] cget -ap-num]; "
    "if {$sonde_given >= 0 && $sonde_given < 0xFFFFFFFF} {set sonde_port $sonde_given}}; "
    "if {[llength [info commands " H7_SIGN "]]} {set sonde_base 0x5C003000}; "
    "if {[llength [info commands " PSOC6_SIGN "]]} {set sonde_base 0xE008E000}; "
    "tpiu create sonde.tpiu -dap [[target current] cget -dap] -ap-num $sonde_port "
    "-baseaddr $sonde_base}}";

static bool check_nrf52(struct cortex_m *core, struct error *error)
{
    uint32_t part;
    if (!cortex_m_read(core, NRF52_PART, &part, error))
        return false;
    if (part != 0x52805 && part != 0x52810 && part != 0x52811 && part != 0x52820)
        return true;

    error_set(error, ERROR_UNSUPPORTED, "the nRF%x has no SWO pin", part);
    return error_advise(error, "--poll samples without it");
}

bool chip_identify(struct chip *chip, struct cortex_m *core, bool has_tpiu_object,
                   struct error *error)
{
    *chip = (struct chip){cortex_m_has_command(core, H7_SIGN)      ? CHIP_STM32H7
                          : cortex_m_has_command(core, NRF52_SIGN) ? CHIP_NRF52
                                                                   : CHIP_ORDINARY};
    if (chip->family == CHIP_NRF52)
        return check_nrf52(core, error);

    /* Before 0.12, the script sets the unit up itself, when asked for the usual one. */
    if (chip->family != CHIP_STM32H7 || has_tpiu_object || !core->has_read_memory)
        return true;

    error_set(error, ERROR_UNSUPPORTED, "this OpenOCD was started without the STM32H7's SWO unit");
    return error_advise(error, "let sonde start it, with -f; or start it with -c 'swo create "
                               "h7.swo -dap stm32h7x.dap -ap-num 0 -baseaddr 0x5C003000'");
}

/* The trace has the system clock's source, but from the PLL it takes output R and the core P. */
static bool find_h7_clock(struct cortex_m *core, uint64_t hertz, uint64_t *trace_hertz,
                          struct error *error)
{
    static const uint64_t prescalers[] = {2, 4, 8, 16, 64, 128, 256, 512};
    uint32_t sources;
    uint32_t domain;
    uint32_t dividers;

    if (!cortex_m_read(core, H7_RCC_CFGR, &sources, error) ||
        !cortex_m_read(core, H7_RCC_D1CFGR, &domain, error) ||
        !cortex_m_read(core, H7_RCC_PLL1DIVR, &dividers, error))
        return false;

    *trace_hertz = hertz * (domain >> 11 & 1 ? prescalers[domain >> 8 & 7] : 1);
    if ((sources >> 3 & 7) == H7_SOURCE_PLL)
        *trace_hertz = *trace_hertz * ((dividers >> 9 & 0x7f) + 1) / ((dividers >> 24 & 0x7f) + 1);
    return true;
}

/* From the core's bus, the unit and its funnel ignore writes until they are unlocked. */
static bool open_h7_pin(struct cortex_m *core, struct error *error)
{
    uint32_t funnel;

    return cortex_m_write(core, H7_SWO_LAR, LAR_KEY, error) &&
           cortex_m_write(core, H7_FUNNEL_LAR, LAR_KEY, error) &&
           cortex_m_read(core, H7_FUNNEL_CONTROL, &funnel, error) &&
           cortex_m_write(core, H7_FUNNEL_CONTROL, funnel | H7_FUNNEL_CORES, error);
}

static bool open_nrf52_pin(struct chip *chip, struct cortex_m *core, uint64_t trace_hertz,
                           struct error *error)
{
    uint32_t speed = 0;

    while (speed < NRF52_TRACE_SPEEDS && NRF52_FASTEST_TRACE >> speed != trace_hertz)
        speed++;
    if (speed == NRF52_TRACE_SPEEDS) {
        error_set(error, ERROR_UNSUPPORTED, "an nRF52 has no trace clock of %s",
                  rates_figure(trace_hertz, "Hz").text);
        return error_advise(error, "--trace-hz may be 4M, 8M, 16M or 32M, or be left out");
    }

    chip->has_changed_pin =
        chip->has_changed_pin ||
        cortex_m_read(core, NRF52_TRACECONFIG, &chip->original_pin_control, error);
    return chip->has_changed_pin &&
           cortex_m_write(core, NRF52_TRACECONFIG, NRF52_TRACEMUX_SERIAL | speed, error);
}

bool chip_open_pin(struct chip *chip, struct cortex_m *core, uint64_t hertz, uint64_t *trace_hertz,
                   struct error *error)
{
    if (chip->family == CHIP_STM32H7)
        return open_h7_pin(core, error) &&
               (*trace_hertz || find_h7_clock(core, hertz, trace_hertz, error));

    if (!*trace_hertz)
        *trace_hertz = chip->family == CHIP_NRF52 ? NRF52_FASTEST_TRACE : hertz;
    return chip->family != CHIP_NRF52 || open_nrf52_pin(chip, core, *trace_hertz, error);
}

bool chip_restore(struct chip *chip, struct cortex_m *core, struct error *error)
{
    return !chip->has_changed_pin ||
           cortex_m_write(core, NRF52_TRACECONFIG, chip->original_pin_control, error);
}
