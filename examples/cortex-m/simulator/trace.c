/* The DWT's sampler, the ITM's FIFO, the pin, and the exact counts that samples are checked by. */
#include "chip.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define ITM_STIM 0xe0000000U
#define ITM_TER 0xe0000e00U
#define ITM_TCR 0xe0000e80U
#define DWT_CTRL 0xe0001000U
#define DWT_CYCCNT 0xe0001004U
#define DWT_PCSR 0xe000101cU
#define DWT_COMP0 0xe0001020U
#define TPIU_ACPR (variant->tpiu + 0x010)
#define TPIU_SPPR (variant->tpiu + 0x0f0)
#define TPIU_FFCR (variant->tpiu + 0x304)
#define TPIU_TYPE (variant->tpiu + 0xfc8)

enum {
    CYCCNTENA = 1,
    CYCTAP = 1 << 9,
    SYNCTAP = 3 << 10,
    PCSAMPLENA = 1 << 12,
    EXCTRCENA = 1 << 16
};
enum {
    ITMENA = 1,
    TSENA = 2,
    SYNCENA = 4,
    TXENA = 8,
    BUSY = 1 << 23
};
enum {
    PROTOCOL_UART = 2,
    FORMATTER = 2
};

#define COMPARATORS 4
#define TRACE_WRITES 0xd
#define FIFO_SIZE 24
#define LARGEST_DELTA 1999999
#define PROBE_BUFFER_SIZE (1U << 20)

static uint32_t dwt_control, cycle_count, post_count, itm_control, itm_ports;
static uint32_t divider, protocol, formatter = FORMATTER;
static uint32_t comparators[COMPARATORS][4]; /* address, mask, function, and a gap */
static uint32_t since_timestamp;
static bool is_timestamp_due; /* one follows all the packets of a moment */

static double fifo_level; /* in bytes */
static bool has_overflowed;
static bool is_pin_cut;

static uint32_t probe_baud;
static uint8_t received[PROBE_BUFFER_SIZE];
static uint32_t received_count, taken_count, lost_count, room;

/* Makes CYCCNT count faster than the clock, to wrap it in a short test. */
static uint32_t counter_gain = 1;

static struct truth {
    uint64_t sampled;
    uint64_t all;
} truths[(FLASH_SIZE + RAM_SIZE) / 2 + 1];

/* By the word of RAM at which the process stack was last resumed. The first is the main stack's. */
static struct truth stack_truths[RAM_SIZE / 4];
static struct truth *stack_truth = stack_truths;

void trace_power_on(uint32_t buffer_size)
{
    room = buffer_size < PROBE_BUFFER_SIZE ? buffer_size : PROBE_BUFFER_SIZE;
    is_pin_cut = has_fault("cut-pin");
    counter_gain = has_fault("fast-counter") ? 64 : 1;
}

/* With "half-clock", the TPIU is clocked apart from the core, as on some chips. */
static double pin_baud(void)
{
    static int is_halved = -1;

    if (is_halved < 0)
        is_halved = has_fault("half-clock");
    return variant_trace_hertz() / (1 + is_halved) / (divider + 1);
}

static void transmit(uint64_t bytes, unsigned size)
{
    bool is_heard = probe_baud && !is_pin_cut && variant_drives_pin();
    bool is_understood = protocol == PROTOCOL_UART && !(formatter & FORMATTER) &&
                         fabs(pin_baud() - probe_baud) <= 0.03 * probe_baud;

    fifo_level += size;
    for (; is_heard && size && trace_waiting() < room; size--, bytes >>= 8)
        received[received_count++ % PROBE_BUFFER_SIZE] =
            (uint8_t)(is_understood ? bytes : (uint64_t)random());
    lost_count += is_heard ? size : 0;
}

/* A packet that does not fit is dropped, and an overflow packet goes before the next that does. */
static bool send(uint64_t bytes, unsigned size)
{
    if (!(itm_control & ITMENA))
        return false;
    if (fifo_level + size + has_overflowed > FIFO_SIZE) {
        has_overflowed = true;
        return false;
    }

    if (has_overflowed)
        transmit(0x70, 1);
    has_overflowed = false;
    transmit(bytes, size);
    return true;
}

static void send_timestamp(void)
{
    uint64_t bytes = 0xc0;
    unsigned size = 1;

    for (uint32_t rest = since_timestamp; rest; rest >>= 7)
        bytes |= (uint64_t)((rest & 0x7f) | (rest >> 7 ? 0x80 : 0)) << 8 * size++;
    if (send(bytes, size))
        since_timestamp = 0;
}

static void send_dated(uint64_t bytes, unsigned size)
{
    is_timestamp_due |= send(bytes, size);
}

static struct truth *truth_of(uint32_t pc)
{
    if (pc - FLASH_START < FLASH_SIZE)
        return &truths[1 + (pc - FLASH_START) / 2];
    return &truths[pc - RAM_START < RAM_SIZE ? 1 + (FLASH_SIZE + pc - RAM_START) / 2 : 0];
}

static void count_cycles(uint32_t pc)
{
    uint32_t before = cycle_count;
    cycle_count += CYCLES_AN_INSTRUCTION * counter_gain;

    if ((before ^ cycle_count) >> 24 && (dwt_control & SYNCTAP) && (itm_control & SYNCENA))
        send(UINT64_C(0x80) << 40, 6);
    if (!(dwt_control & PCSAMPLENA))
        return;

    truth_of(pc)->sampled += CYCLES_AN_INSTRUCTION;
    stack_truth->sampled += CYCLES_AN_INSTRUCTION;
    if (!((before ^ cycle_count) >> (dwt_control & CYCTAP ? 10 : 6)) || post_count--)
        return;

    post_count = dwt_control >> 1 & 15;
    if (itm_control & TXENA)
        send_dated(pc == ASLEEP ? 0x15 : 0x17 | (uint64_t)pc << 8, pc == ASLEEP ? 2 : 5);
}

void trace_wait(double seconds)
{
    fifo_level -= seconds * pin_baud() / 10;
    fifo_level = fifo_level > 0 ? fifo_level : 0;
}

void trace_spend(uint32_t pc)
{
    truth_of(pc)->all += CYCLES_AN_INSTRUCTION;
    stack_truth->all += CYCLES_AN_INSTRUCTION;
    if (fifo_level > 0)
        trace_wait(CYCLES_AN_INSTRUCTION / bus_hertz());

    if ((itm_control & TSENA) && (is_timestamp_due || since_timestamp >= LARGEST_DELTA))
        send_timestamp();
    is_timestamp_due = false;
    since_timestamp = itm_control & TSENA ? since_timestamp + CYCLES_AN_INSTRUCTION : 1;
    if ((dwt_control & CYCCNTENA) && !variant->is_baseline)
        count_cycles(pc);
}

void trace_exception(unsigned number, enum exception_action action)
{
    if ((dwt_control & EXCTRCENA) && (itm_control & TXENA))
        send_dated(0x0e | number << 8 | (unsigned)action << 20, 3);
}

void trace_resume_on(uint32_t process_stack)
{
    uint32_t offset = process_stack - RAM_START;

    stack_truth = &stack_truths[offset < RAM_SIZE ? offset / 4 : 0];
}

void trace_data(uint32_t address, uint32_t value, unsigned size)
{
    for (unsigned i = 0; i < COMPARATORS && size <= 4 && (itm_control & TXENA); i++) {
        if (comparators[i][2] == TRACE_WRITES && comparators[i][0] - address < size)
            send_dated(0x8c | i << 4 | (size == 4 ? 3 : size) | (uint64_t)value << 8, 1 + size);
    }
}

static uint32_t *register_at(uint32_t address)
{
    if (address - DWT_COMP0 < sizeof(comparators))
        return &comparators[(address - DWT_COMP0) / 16][address / 4 % 4];
    if (address == TPIU_ACPR)
        return &divider;
    if (address == TPIU_SPPR)
        return &protocol;
    if (address == TPIU_FFCR)
        return &formatter;

    switch (address) {
    case ITM_TER:
        return &itm_ports;
    case ITM_TCR:
        return &itm_control;
    case DWT_CTRL:
        return &dwt_control;
    case DWT_CYCCNT:
        return &cycle_count;
    default:
        return NULL;
    }
}

uint32_t trace_read(uint32_t address)
{
    if (address - ITM_STIM < 4 * 32)
        return fifo_level <= FIFO_SIZE / 4.0;
    if (address == DWT_PCSR && has_fault("secret-ram") && core_sampled_pc() >= RAM_START)
        return UINT32_MAX;
    if (address == DWT_PCSR)
        return has_fault("no-pcsr") ? 0 : core_sampled_pc();
    if (address == ITM_TCR)
        return itm_control | (fifo_level > 0 ? BUSY : 0);
    if (address == DWT_CTRL)
        return dwt_control | COMPARATORS << 28;
    if (address == TPIU_TYPE)
        return 0xca0;
    return register_at(address) ? *register_at(address) : 0;
}

void trace_write(uint32_t address, uint32_t value, unsigned size)
{
    uint32_t port = (address - ITM_STIM) / 4;

    if (port < 32 && (itm_ports >> port & 1))
        send_dated(port << 3 | (size == 4 ? 3 : size) | (uint64_t)value << 8, 1 + size);
    if (address == DWT_CTRL && !(dwt_control & PCSAMPLENA))
        post_count = value >> 5 & 15;
    if (address - DWT_COMP0 < sizeof(comparators) && value == TRACE_WRITES)
        core_report_writes();

    /* The manual leaves it open what a change does while the ITM is at work. Here it is lost. */
    if (address == ITM_TCR && ((itm_control & ITMENA) || fifo_level > 0))
        value = (itm_control & ~(uint32_t)ITMENA) | (value & ITMENA);
    if (address == ITM_TCR)
        value &= ~(uint32_t)BUSY;
    if (register_at(address))
        *register_at(address) = value;
}

void trace_listen(uint32_t baud)
{
    probe_baud = baud;
    taken_count = received_count;
}

uint32_t trace_waiting(void)
{
    return received_count - taken_count;
}

uint8_t trace_take(void)
{
    return received[taken_count++ % PROBE_BUFFER_SIZE];
}

static void save_line(FILE *file, uint32_t address, const struct truth *truth)
{
    if (truth->all)
        fprintf(file, "%" PRIu32 " %" PRIu64 " %" PRIu64 "\n", address, truth->sampled, truth->all);
}

void trace_save_truth(const char *path)
{
    FILE *file = fopen(path, "w");
    if (!file) {
        perror(path);
        return;
    }

    save_line(file, ASLEEP, truth_of(ASLEEP));
    for (uint32_t pc = FLASH_START; pc < FLASH_START + FLASH_SIZE; pc += 2)
        save_line(file, pc, truth_of(pc));
    for (uint32_t pc = RAM_START; pc < RAM_START + RAM_SIZE; pc += 2)
        save_line(file, pc, truth_of(pc));
    fclose(file);
}

void trace_save_stacks(const char *path)
{
    FILE *file = fopen(path, "w");
    if (!file) {
        perror(path);
        return;
    }

    for (uint32_t word = 0; word < RAM_SIZE / 4; word++)
        save_line(file, word ? RAM_START + 4 * word : 0, &stack_truths[word]);
    fclose(file);
}

void trace_save_losses(const char *path)
{
    FILE *file = fopen(path, "w");
    if (!file) {
        perror(path);
        return;
    }

    fprintf(file, "%" PRIu32 " %" PRIu32 "\n", received_count + lost_count, lost_count);
    fclose(file);
}
