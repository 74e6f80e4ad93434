#include "board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define RCC_CR REGISTER(0x40023800)
#define RCC_PLLCFGR REGISTER(0x40023804)
#define RCC_CFGR REGISTER(0x40023808)
#define FLASH_ACR REGISTER(0x40023c00)
#define SYST_CSR REGISTER(0xe000e010)
#define SYST_RVR REGISTER(0xe000e014)
#define ITM_STIM0 REGISTER(0xe0000000)
#define ITM_TER REGISTER(0xe0000e00)
#define ITM_TCR REGISTER(0xe0000e80)

#define PLL_ON (1U << 24)
#define PLL_READY (1U << 25)
#define USE_PLL 2U

extern uint32_t data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];

static volatile uint32_t ticks;

void reset_handler(void)
{
    const uint32_t *from = data_image;

    for (volatile uint32_t *to = data_start; to < data_end;)
        *to++ = *from++;
    for (volatile uint32_t *to = bss_start; to < bss_end;)
        *to++ = 0;
    main();
    for (;;)
        continue;
}

static void fault_handler(void)
{
    for (;;)
        continue;
}

/* A scheduler brings these two, and its own tick_handler(). */
__attribute__((weak)) void svc_handler(void);
__attribute__((weak)) void pendsv_handler(void);

__attribute__((weak)) void tick_handler(void)
{
    ticks++;
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[15])(void);
} vectors = {stack_top,
             {reset_handler, fault_handler,
              fault_handler, [10] = svc_handler, [13] = pendsv_handler, tick_handler}};

/* The PLL gets 16 MHz / 8, multiplies it by 4 * megahertz, and divides by 8. */
void board_set_clock(uint32_t megahertz)
{
    RCC_CFGR = 0;
    RCC_CR &= ~PLL_ON;
    RCC_PLLCFGR = 8 | 4 * megahertz << 6 | 3 << 16 | 9 << 24;
    RCC_CR |= PLL_ON;
    while (!(RCC_CR & PLL_READY))
        continue;
    FLASH_ACR = 1;
    RCC_CFGR = USE_PLL;
}

void board_start_ticks(uint32_t cycles)
{
    SYST_RVR = cycles - 1;
    SYST_CSR = 7;
}

void board_sleep(uint32_t tick_count)
{
    for (uint32_t start = ticks; ticks - start < tick_count;)
        __asm__ volatile("wfi");
}

void board_print(const char *text)
{
    for (; *text && (ITM_TCR & 1) && (ITM_TER & 1); text++) {
        while (!ITM_STIM0)
            continue;
        *(volatile char *)&ITM_STIM0 = *text;
    }
}
