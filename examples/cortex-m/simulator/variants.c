/*
 * What lies between the ITM and the pin, and how the debug port reaches it, on other chips. Each
 * keeps the STM32F4's memory, so that one firmware runs on all.
 */
#include "chip.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define F4_DBGMCU_CR 0xe0042004U
#define F4_TRACE_IOEN (1U << 5)

#define H7_DEBUG 0x5c000000U
#define H7_DEBUG_ON_PORT 0xe00e0000U /* the same registers, where no lock applies */
#define H7_DEBUG_PORT 2
#define H7_DBGMCU_CR 0x5c001004U
#define H7_TRACECLKEN (1U << 20)
#define H7_SWO 0x5c003000U
#define H7_FUNNEL 0x5c004000U
#define H7_RCC_CFGR 0x58024410U
#define H7_RCC_PLL1DIVR 0x58024430U
#define LAR_OFFSET 0xfb0U
#define LAR_KEY 0xc5acce55U

#define NRF52_PART 0x10000100U
#define NRF52_TRACECONFIG 0x4000055cU

enum {
    STM32F4,
    STM32H7,
    NRF52,
    PSOC6,
    CORTEX_M0_PLUS,
    VARIANTS
};

static const struct variant variants[VARIANTS] = {
    {"stm32f4", 0x2ba01477, 0, 0xe0040000, 0, false},
    {"stm32h7", 0x6ba02477, 0, H7_SWO, 0, false},
    {"nrf52", 0x2ba01477, 0, 0xe0040000, 64e6, false},
    {"psoc6", 0x6ba02477, 2, 0xe008e000, 0, false},
    {"cortex-m0plus", 0x0bc11477, 0, 0xe0040000, 0, true},
};

const struct variant *variant = variants;

static uint32_t pin_control, funnel;
static bool is_swo_unlocked, is_funnel_unlocked, is_on_debug_port;

static bool is(int number)
{
    return variant == &variants[number];
}

void variant_power_on(void)
{
    const char *name = getenv("SIM_CHIP");

    while (name && strcmp(name, variant->name) != 0) {
        if (++variant == variants + VARIANTS) {
            fprintf(stderr, "Error: the simulator has no chip %s\n", name);
            exit(EXIT_FAILURE);
        }
    }
}

void variant_reset(void)
{
    if (is(NRF52))
        pin_control = 0;
}

bool variant_map_port(unsigned port, uint32_t *address)
{
    is_on_debug_port = is(STM32H7) && port == H7_DEBUG_PORT;
    if (is_on_debug_port)
        *address += H7_DEBUG - H7_DEBUG_ON_PORT;
    return is_on_debug_port || port == variant->core_port;
}

static uint32_t *register_at(uint32_t address)
{
    if (address == (is(STM32H7) ? H7_DBGMCU_CR : is(NRF52) ? NRF52_TRACECONFIG : F4_DBGMCU_CR))
        return &pin_control;
    return is(STM32H7) && address == H7_FUNNEL ? &funnel : NULL;
}

bool variant_read(uint32_t address, uint32_t *value)
{
    if (is(STM32H7) && address == H7_RCC_CFGR)
        *value = 3 << 3; /* from the PLL */
    else if (is(STM32H7) && address == H7_RCC_PLL1DIVR)
        *value = (4 - 1) << 24 | (2 - 1) << 9; /* R divides by 4, and P by 2 */
    else if (is(NRF52) && address == NRF52_PART)
        *value = has_fault("small-part") ? 0x52810 : 0x52840;
    else if (register_at(address))
        *value = *register_at(address);
    else
        return false;
    return true;
}

bool variant_write(uint32_t address, uint32_t value)
{
    uint32_t unit = address & ~0xfffU;

    if (is(STM32H7) && (unit == H7_SWO || unit == H7_FUNNEL)) {
        bool *is_unlocked = unit == H7_SWO ? &is_swo_unlocked : &is_funnel_unlocked;
        if (address == unit + LAR_OFFSET)
            *is_unlocked = value == LAR_KEY;
        if (!*is_unlocked && !is_on_debug_port)
            return true;
    }

    if (register_at(address))
        *register_at(address) = value;
    return register_at(address);
}

bool variant_drives_pin(void)
{
    if (is(STM32H7))
        return (pin_control & H7_TRACECLKEN) && (funnel & 1);
    if (is(NRF52))
        return (pin_control >> 16 & 3) == 1;
    return is(PSOC6) || (pin_control & F4_TRACE_IOEN);
}

double variant_trace_hertz(void)
{
    if (is(NRF52))
        return 32e6 / (1 << (pin_control & 3));
    return bus_hertz() / (is(STM32H7) ? 2 : 1);
}
