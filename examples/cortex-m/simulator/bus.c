/* Memory and the few peripherals that matter: RM0090, chapters 3, 7 and 38. */
#include "chip.h"

#include <string.h>

#define RCC_CR 0x40023800U
#define RCC_PLLCFGR 0x40023804U
#define RCC_CFGR 0x40023808U
#define FLASH_KEYR 0x40023c04U
#define FLASH_CR 0x40023c10U
#define FLASH_OPTCR 0x40023c14U
#define FLASH_SIZE_WORD 0x1fff7a20U
#define DBGMCU_IDCODE 0xe0042000U
#define SYSTEM_CONTROL 0xe000e000U
#define FLASH_PATCH 0xe0002000U

#define HSI_HERTZ 16e6
#define RCC_PLLON (1U << 24)
#define RCC_USE_PLL 2U
#define FLASH_SECOND_KEY 0xcdef89abU
#define FLASH_ERASE_SECTOR (1U << 1 | 1U << 16)
#define FLASH_LOCK (1U << 31)

uint8_t flash[FLASH_SIZE];
uint8_t ram[RAM_SIZE];

static uint32_t rcc_control, rcc_pll, rcc_config, flash_control;

void bus_reset(void)
{
    rcc_control = 0x83;
    rcc_pll = 0x24003010;
    rcc_config = 0;
    flash_control = FLASH_LOCK;
}

double bus_hertz(void)
{
    unsigned m = rcc_pll & 0x3f;
    unsigned n = rcc_pll >> 6 & 0x1ff;
    unsigned p = 2 * ((rcc_pll >> 16 & 3) + 1);

    if (variant->core_hertz > 0)
        return variant->core_hertz;
    return (rcc_config & 3) == RCC_USE_PLL && m && n ? HSI_HERTZ / m * n / p : HSI_HERTZ;
}

uint8_t *bus_memory(uint32_t address)
{
    if (address - FLASH_START < FLASH_SIZE)
        return flash + (address - FLASH_START);
    return address - RAM_START < RAM_SIZE ? ram + (address - RAM_START) : NULL;
}

static bool is_cores(uint32_t address)
{
    return (address & ~0xfffU) == SYSTEM_CONTROL || (address & ~0xfffU) == FLASH_PATCH;
}

uint32_t bus_read(uint32_t address)
{
    uint32_t word;

    switch (address) {
    case RCC_CR:
        return rcc_control | (rcc_control & RCC_PLLON) << 1;
    case RCC_PLLCFGR:
        return rcc_pll;
    case RCC_CFGR:
        return (rcc_config & ~0xcU) | (rcc_config & 3) << 2;
    case FLASH_CR:
        return flash_control;
    case FLASH_OPTCR:
        return 0x0fffaaed;
    case FLASH_SIZE_WORD:
        return FLASH_SIZE >> 10 << 16;
    case DBGMCU_IDCODE:
        return 0x10076413;
    default:
        break;
    }

    if (variant_read(address, &word))
        return word;
    if (!bus_memory(address))
        return is_cores(address) ? core_read(address) : trace_read(address);
    memcpy(&word, bus_memory(address), sizeof(word));
    return word;
}

/* Four sectors of 16K, one of 64K, and the rest of 128K. */
static void erase(unsigned sector)
{
    uint32_t size = sector < 4 ? 16U << 10 : sector == 4 ? 64U << 10 : 128U << 10;
    uint32_t start = sector < 4 ? sector * size : sector == 4 ? size : (sector - 4) * size;

    if (start < FLASH_SIZE)
        memset(flash + start, 0xff, size);
}

void bus_write(uint32_t address, uint32_t value, unsigned size)
{
    if (address - RAM_START <= RAM_SIZE - size)
        memcpy(bus_memory(address), &value, size);
    else if (address == RCC_CR)
        rcc_control = value;
    else if (address == RCC_PLLCFGR)
        rcc_pll = value;
    else if (address == RCC_CFGR)
        rcc_config = value;
    else if (address == FLASH_KEYR && value == FLASH_SECOND_KEY)
        flash_control = 0;
    else if (address == FLASH_CR && (value & FLASH_ERASE_SECTOR) == FLASH_ERASE_SECTOR)
        erase(value >> 3 & 15);
    else if (address == FLASH_CR)
        flash_control = value;
    else if (is_cores(address))
        core_write(address, value);
    else if (!variant_write(address, value))
        trace_write(address, value, size);
}
