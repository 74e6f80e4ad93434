/*
 * The processor: run control, breakpoints, sleep, both stacks, and SVC, PendSV and SysTick, whose
 * handlers do not nest. Unicorn runs the instructions, and takes itself to be in thread mode.
 */
#include "chip.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unicorn/unicorn.h>

#define FP_CTRL 0xe0002000U
#define FP_COMP0 0xe0002008U
#define SYST_CSR 0xe000e010U
#define SYST_RVR 0xe000e014U
#define SYST_CVR 0xe000e018U
#define CPUID 0xe000ed00U
#define ICSR 0xe000ed04U
#define VTOR 0xe000ed08U
#define AIRCR 0xe000ed0cU
#define SHPR3 0xe000ed20U
#define DFSR 0xe000ed30U
#define DHCSR 0xe000edf0U
#define DCRSR 0xe000edf4U
#define DCRDR 0xe000edf8U
#define DEMCR 0xe000edfcU

enum {
    C_DEBUGEN = 1,
    C_HALT = 2,
    C_STEP = 4,
    S_REGRDY = 1 << 16,
    S_HALT = 1 << 17,
    S_RESET = 1 << 25
};
enum {
    HALTED = 1,
    BKPT = 2,
    VCATCH = 8
};
enum {
    SYSRESETREQ = 4,
    VC_CORERESET = 1,
    SYSTICK_ON = 1,
    SYSTICK_INTERRUPTS = 2,
    REGISTER_WRITE = 1 << 16
};

#define BREAKPOINTS 6
#define SVCALL 11
#define PENDSV 14
#define SYSTICK 15
#define PENDSVSET (1U << 28)
#define SPSEL 2U /* of CONTROL */
#define EXC_RETURN 0xfffffff9U
#define TO_PROCESS_STACK 4U
#define SVC 0xdf
#define MRS 0xf3ef
#define OF_IPSR 0x8005 /* its second halfword, but for the register */
#define WFI 0xbf30
#define THUMB_BIT (1U << 24)

/* A machine that cannot keep up loses time, and does not fall ever further behind. */
static double longest_catch_up = 0.25;
static double fixed_step; /* or 0 */

static const int stacked[] = {UC_ARM_REG_R0,  UC_ARM_REG_R1, UC_ARM_REG_R2, UC_ARM_REG_R3,
                              UC_ARM_REG_R12, UC_ARM_REG_LR, UC_ARM_REG_PC, UC_ARM_REG_XPSR};

static uc_engine *unicorn;
static double last_time;
static double seconds_due;
static uint32_t it_start, it_end; /* Unicorn cannot stop inside an IT block */

static bool is_halted, is_asleep, was_reset, has_stepped;
static uint32_t dhcsr, dfsr, demcr, dcrdr, fp_control, comparators[BREAKPOINTS];

static unsigned active_exception; /* or 0 */
static bool is_tick_pending, is_pendsv_pending, is_at_svc;
static int ipsr_reader;     /* the register that the last instruction read IPSR into, or 0 */
static uint32_t priorities; /* SHPR3 */
static uint32_t tick_control, tick_reload, tick_count;

static uint32_t get(int name)
{
    uint32_t value = 0;

    uc_reg_read(unicorn, name, &value);
    return value;
}

static void set(int name, uint32_t value)
{
    value |= name == UC_ARM_REG_PC;
    uc_reg_write(unicorn, name, &value);
}

static void halt(uint32_t reason)
{
    is_halted = true;
    is_asleep = false;
    dhcsr |= C_HALT;
    dfsr |= reason;
}

static void forget_translations(void)
{
    uc_ctl_remove_cache(unicorn, (uint64_t)FLASH_START, (uint64_t)FLASH_START + FLASH_SIZE);
    uc_ctl_remove_cache(unicorn, (uint64_t)RAM_START, (uint64_t)RAM_START + RAM_SIZE);
}

void core_reset(void)
{
    bus_reset();
    variant_reset();
    forget_translations();
    set(UC_ARM_REG_CONTROL, 0);
    set(UC_ARM_REG_SP, bus_read(FLASH_START));
    set(UC_ARM_REG_PC, bus_read(FLASH_START + 4));
    set(UC_ARM_REG_PRIMASK, 0);
    set(UC_ARM_REG_BASEPRI, 0);
    is_halted = is_asleep = is_tick_pending = is_pendsv_pending = is_at_svc = false;
    active_exception = tick_control = priorities = 0;
    trace_resume_on(0);
    was_reset = true;
    if ((demcr & VC_CORERESET) && (dhcsr & C_DEBUGEN))
        halt(VCATCH);
}

static void spend(uint32_t pc)
{
    trace_spend(pc);
    seconds_due -= CYCLES_AN_INSTRUCTION / bus_hertz();
    if ((tick_control & SYSTICK_ON) && (tick_count += CYCLES_AN_INSTRUCTION) > tick_reload) {
        tick_count = 0;
        is_tick_pending |= (tick_control & SYSTICK_INTERRUPTS) != 0;
    }
}

static bool is_breakpoint(uint32_t pc)
{
    for (size_t i = 0; (fp_control & 1) && i < BREAKPOINTS; i++) {
        uint32_t half = pc & 2 ? 1U << 31 : 1U << 30;
        if ((comparators[i] & 1) && (comparators[i] & half) &&
            (comparators[i] & 0x1ffffffc) == (pc & ~3U))
            return true;
    }
    return false;
}

static uint16_t halfword_at(uint32_t address)
{
    uint16_t halfword = 0;

    if (bus_memory(address))
        memcpy(&halfword, bus_memory(address), sizeof(halfword));
    return halfword;
}

static void note_it_block(uint32_t pc, uint16_t instruction)
{
    it_start = it_end = pc + 2;
    for (int left = 4 - __builtin_ctz(instruction & 15); left; left--)
        it_end += halfword_at(it_end) >> 11 >= 0x1d ? 4 : 2;
}

static bool is_unmasked(unsigned number)
{
    uint32_t base = get(UC_ARM_REG_BASEPRI);

    return !get(UC_ARM_REG_PRIMASK) && (!base || (priorities >> 8 * (number % 4) & 0xff) < base);
}

/* The one to take now, or 0. */
static unsigned due_interrupt(void)
{
    if (active_exception || (dhcsr & C_STEP))
        return 0;
    if (is_pendsv_pending && is_unmasked(PENDSV))
        return PENDSV;
    return is_tick_pending && is_unmasked(SYSTICK) ? SYSTICK : 0;
}

static void before_instruction(uc_engine *engine, uint64_t address, uint32_t size, void *context)
{
    uint32_t pc = (uint32_t)address;
    uint16_t instruction = halfword_at(pc);
    (void)size, (void)context;

    if (ipsr_reader)
        set(ipsr_reader, active_exception);
    ipsr_reader = 0;

    if (pc < it_start || pc >= it_end) {
        if (has_stepped && (dhcsr & C_STEP))
            halt(HALTED);
        else if (is_breakpoint(pc) || instruction >> 8 == 0xbe)
            halt(BKPT);
        is_asleep = !is_halted && instruction == WFI;
        is_at_svc = !is_halted && instruction >> 8 == SVC && !active_exception;
        if (is_halted || is_asleep || is_at_svc || seconds_due <= 0 || due_interrupt()) {
            uc_emu_stop(engine);
            return;
        }
    }

    if (instruction >> 8 == 0xbf && (instruction & 15))
        note_it_block(pc, instruction);
    if (instruction == MRS && (halfword_at(pc + 2) & 0xf0ff) == OF_IPSR) {
        int number = halfword_at(pc + 2) >> 8 & 15;
        ipsr_reader = number == 14 ? UC_ARM_REG_LR : UC_ARM_REG_R0 + number;
    }
    has_stepped = true;
    spend(pc);
}

static void enter_handler(unsigned number)
{
    uint32_t frame = get(UC_ARM_REG_SP) - sizeof(stacked);
    uint32_t control = get(UC_ARM_REG_CONTROL);

    for (size_t i = 0; i < sizeof(stacked) / sizeof(*stacked); i++)
        bus_write(frame + 4 * i, get(stacked[i]), 4);
    set(UC_ARM_REG_SP, frame);
    if (control & SPSEL)
        set(UC_ARM_REG_CONTROL, control & ~SPSEL);
    set(UC_ARM_REG_LR, EXC_RETURN | (control & SPSEL ? TO_PROCESS_STACK : 0));
    set(UC_ARM_REG_PC, bus_read(FLASH_START + 4 * number));

    active_exception = number;
    is_tick_pending = is_tick_pending && number != SYSTICK;
    is_pendsv_pending = is_pendsv_pending && number != PENDSV;
    trace_exception(number, ENTER);
}

static void leave_handler(bool to_process_stack)
{
    if (to_process_stack)
        set(UC_ARM_REG_CONTROL, get(UC_ARM_REG_CONTROL) | SPSEL);

    uint32_t frame = get(UC_ARM_REG_SP);
    for (size_t i = 0; i < sizeof(stacked) / sizeof(*stacked); i++)
        set(stacked[i] == UC_ARM_REG_XPSR ? UC_ARM_REG_XPSR_NZCVQG : stacked[i],
            bus_read(frame + 4 * i));
    set(UC_ARM_REG_SP, frame + sizeof(stacked));

    trace_resume_on(to_process_stack ? frame : 0);
    trace_exception(active_exception, EXIT);
    trace_exception(0, RETURN);
    active_exception = 0;
}

static void run_slice(void)
{
    uc_err failure = uc_emu_start(unicorn, get(UC_ARM_REG_PC) | 1, 0, 0, 0);
    uint32_t pc = get(UC_ARM_REG_PC);

    if (active_exception && ((pc | 1) & ~TO_PROCESS_STACK) == EXC_RETURN) {
        leave_handler(pc & TO_PROCESS_STACK);
    } else if (failure) {
        halt(HALTED); /* as OpenOCD does to a core that has locked up */
    } else if (is_at_svc) {
        has_stepped = true;
        spend(pc);
        set(UC_ARM_REG_PC, pc + 2);
        enter_handler(SVCALL);
    } else if (is_asleep) {
        set(UC_ARM_REG_PC, pc + 2);
    }
    is_at_svc = false;
}

static double wall_time(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void core_catch_up(void)
{
    double now = wall_time();

    if (fixed_step > 0)
        seconds_due += fixed_step;
    else
        seconds_due += now - last_time < longest_catch_up ? now - last_time : longest_catch_up;
    last_time = now;
    while (seconds_due > 0 && !is_halted) {
        is_asleep = is_asleep && !is_tick_pending && !is_pendsv_pending;
        if (is_asleep)
            spend(ASLEEP);
        else if (due_interrupt())
            enter_handler(due_interrupt());
        else
            run_slice();
    }

    if (is_halted && seconds_due > 0) {
        trace_wait(seconds_due);
        seconds_due = 0;
    }
}

void core_limit_catch_up(double seconds)
{
    longest_catch_up = seconds;
}

void core_leave_wall_clock(double seconds)
{
    fixed_step = seconds;
}

static void before_write(uc_engine *engine, uc_mem_type type, uint64_t address, int size,
                         int64_t value, void *context)
{
    (void)engine, (void)type, (void)context;
    trace_data((uint32_t)address, (uint32_t)value, (unsigned)size);
}

/* Not from the start, as it slows every store. */
void core_report_writes(void)
{
    static uc_hook hook;

    if (!hook)
        uc_hook_add(unicorn, &hook, UC_HOOK_MEM_WRITE, before_write, NULL, (uint64_t)RAM_START,
                    (uint64_t)RAM_START + RAM_SIZE - 1);
    forget_translations();
}

uint32_t core_sampled_pc(void)
{
    return is_halted ? UINT32_MAX : get(UC_ARM_REG_PC);
}

static void transfer_register(uint32_t request)
{
    static const int names[] = {
        UC_ARM_REG_R0,      UC_ARM_REG_R1,   UC_ARM_REG_R2,  UC_ARM_REG_R3,  UC_ARM_REG_R4,
        UC_ARM_REG_R5,      UC_ARM_REG_R6,   UC_ARM_REG_R7,  UC_ARM_REG_R8,  UC_ARM_REG_R9,
        UC_ARM_REG_R10,     UC_ARM_REG_R11,  UC_ARM_REG_R12, UC_ARM_REG_SP,  UC_ARM_REG_LR,
        UC_ARM_REG_PC,      UC_ARM_REG_XPSR, UC_ARM_REG_MSP, UC_ARM_REG_PSP, 0,
        UC_ARM_REG_PRIMASK,
    };
    unsigned number = request & 0x7f;
    int name = number < sizeof(names) / sizeof(*names) ? names[number] : 0;

    if (!(request & REGISTER_WRITE))
        dcrdr =
            !name ? 0 : get(name) | (name == UC_ARM_REG_XPSR ? THUMB_BIT | active_exception : 0);
    else if (name)
        set(name == UC_ARM_REG_XPSR ? UC_ARM_REG_XPSR_NZCVQG : name, dcrdr);
}

uint32_t core_read(uint32_t address)
{
    uint32_t status = dhcsr | S_REGRDY | (is_halted ? S_HALT : 0) | (was_reset ? S_RESET : 0);

    switch (address) {
    case CPUID:
        return variant->is_baseline ? 0x410cc601 : 0x410fc241;
    case SYST_CSR:
        return tick_control;
    case SYST_RVR:
        return tick_reload;
    case SYST_CVR:
        return tick_reload - tick_count;
    case ICSR:
        return (is_pendsv_pending ? PENDSVSET : 0) | active_exception;
    case VTOR:
        return FLASH_START;
    case SHPR3:
        return priorities;
    case FP_CTRL:
        return BREAKPOINTS << 4 | fp_control;
    case DHCSR:
        was_reset = false;
        return status;
    case DFSR:
        return dfsr;
    case DCRDR:
        return dcrdr;
    case DEMCR:
        return demcr;
    default:
        return address - FP_COMP0 < sizeof(comparators) ? comparators[(address - FP_COMP0) / 4] : 0;
    }
}

static void control_running(uint32_t value)
{
    dhcsr = value & 0xf;
    if ((dhcsr & C_HALT) && !is_halted) {
        halt(HALTED);
    } else if (!(dhcsr & C_HALT) && is_halted) {
        is_halted = has_stepped = false;
        forget_translations();
        if (dhcsr & C_STEP)
            seconds_due += 8 * CYCLES_AN_INSTRUCTION / bus_hertz();
    }
}

void core_write(uint32_t address, uint32_t value)
{
    if (address == DHCSR)
        control_running(value);
    else if (address == DCRSR)
        transfer_register(value);
    else if (address == DCRDR)
        dcrdr = value;
    else if (address == DEMCR)
        demcr = value;
    else if (address == DFSR)
        dfsr &= ~value;
    else if (address == AIRCR && (value & SYSRESETREQ))
        core_reset();
    else if (address == ICSR)
        is_pendsv_pending |= (value & PENDSVSET) != 0;
    else if (address == SHPR3)
        priorities = value;
    else if (address == SYST_CSR)
        tick_control = value;
    else if (address == SYST_RVR)
        tick_reload = value;
    else if (address == SYST_CVR)
        tick_count = 0;
    else if (address == FP_CTRL)
        fp_control = value & 1;
    else if (address - FP_COMP0 < sizeof(comparators))
        comparators[(address - FP_COMP0) / 4] = value;
}

static uint64_t read_device(uc_engine *engine, uint64_t offset, unsigned size, void *base)
{
    (void)engine, (void)size;
    return bus_read((uint32_t)((uintptr_t)base + offset) & ~3U) >> 8 * (offset & 3);
}

static void write_device(uc_engine *engine, uint64_t offset, unsigned size, uint64_t value,
                         void *base)
{
    (void)engine;
    bus_write((uint32_t)((uintptr_t)base + offset), (uint32_t)value, size);
}

static void load_flash(const char *path)
{
    FILE *file = fopen(path, "rb");

    if (!file || !fread(flash, 1, sizeof(flash), file)) {
        fprintf(stderr, "Error: the simulator cannot read %s\n", path);
        exit(EXIT_FAILURE);
    }
    fclose(file);
}

void core_power_on(void)
{
    static const uintptr_t devices[] = {0x40000000, 0xe0000000};
    const char *image = getenv("SIM_FLASH");
    uc_hook hook;

    memset(flash, 0xff, sizeof(flash));
    if (image)
        load_flash(image);

    uc_open(UC_ARCH_ARM, UC_MODE_THUMB | UC_MODE_MCLASS, &unicorn);
    uc_mem_map_ptr(unicorn, FLASH_START, FLASH_SIZE, UC_PROT_ALL, flash);
    uc_mem_map_ptr(unicorn, RAM_START, RAM_SIZE, UC_PROT_ALL, ram);
    for (size_t i = 0; i < sizeof(devices) / sizeof(*devices); i++)
        uc_mmio_map(unicorn, devices[i], 1U << 20, read_device, (void *)devices[i], write_device,
                    (void *)devices[i]);
    uc_hook_add(unicorn, &hook, UC_HOOK_CODE, before_instruction, NULL, 1, 0);

    core_reset();
    was_reset = false;
    last_time = wall_time();
}
