/*
 * Cortex-M4 firmware for QEMU's mps2-an386, which checks an update and then ends by semihosting.
 * -DSAVE_RAM is a change for the gate to judge: it does without the CRC's table.
 */
#include <stdint.h>

#define UPDATE_SIZE 16384
#define POLYNOMIAL 0xedb88320U
#define STACK_TOP 0x20010000
#define SYS_EXIT 0x18
#define APPLICATION_EXIT 0x20026
#define KEPT __attribute__((noinline))

static uint8_t update[UPDATE_SIZE];
static volatile uint32_t result;

static inline uint32_t shift_byte(uint32_t crc)
{
    for (int bit = 0; bit < 8; bit++)
        crc = crc >> 1 ^ (crc & 1 ? POLYNOMIAL : 0);
    return crc;
}

static KEPT void receive_update(void)
{
    for (uint32_t i = 0; i < UPDATE_SIZE; i++)
        update[i] = (uint8_t)(i * i >> 3);
}

static KEPT uint32_t crc32(void)
{
    uint32_t crc = ~0U;

#ifdef SAVE_RAM
    for (uint32_t i = 0; i < UPDATE_SIZE; i++)
        crc = shift_byte(crc ^ update[i]);
#else
    uint32_t table[256];

    for (uint32_t byte = 0; byte < 256; byte++)
        table[byte] = shift_byte(byte);
    for (uint32_t i = 0; i < UPDATE_SIZE; i++)
        crc = crc >> 8 ^ table[(crc ^ update[i]) & 0xff];
#endif
    return ~crc;
}

void reset(void)
{
    receive_update();
    result = crc32();

    register uint32_t operation __asm__("r0") = SYS_EXIT;
    register uint32_t reason __asm__("r1") = APPLICATION_EXIT;
    __asm__ volatile("bkpt 0xab" : : "r"(operation), "r"(reason) : "memory");
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t stack;
    void (*reset)(void);
} vectors = {STACK_TOP, reset};
