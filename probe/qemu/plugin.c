/*
 * The TCG plugin of `sonde record qemu`. It writes a word for each block that a processor enters.
 *
 * A fault may end a block early. So entering one makes the processor's balance negative, by the
 * instructions that follow the first which could fault. After each that could, an addition pays off
 * those up to the next. Whatever is still owed when the next block begins did not run.
 */
#include "faults.h"
#include "rings.h"
#include "table.h"
#include "tasks.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define REGION_ARGUMENT "region="
#define X86_PAGE 4096
#define SMALLEST_ARM_PAGE 1024

/* The plugin names no C library, and these two have this function under different names. */
IMPORTED int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *); /* NOLINT */
#pragma weak pthread_atfork

static struct qemu_region *region;
static struct scoreboard *balances; /* null in version 1, where the rings have them */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t translations;
static bool is_parallel;

/* A block's data is its number, with what it owes in the upper half. */
static inline void enter_settled(unsigned processor, uint64_t *balance, void *data)
{
    *balance = -((uint64_t)(uintptr_t)data >> 32);
    rings_put(region, processor, (uint32_t)(uintptr_t)data);
}

/* This is apart, so that the usual way needs no stack frame. */
__attribute__((noinline, cold)) static void enter_in_debt(unsigned processor, uint64_t *balance,
                                                          void *data)
{
    rings_settle(region, processor, balance);
    enter_settled(processor, balance, data);
}

static inline void enter(unsigned processor, uint64_t *balance, void *data)
{
    if (*balance)
        enter_in_debt(processor, balance, data);
    else
        enter_settled(processor, balance, data);
}

static void enter_scored(unsigned processor, void *data)
{
    if (processor < QEMU_MOST_PROCESSORS)
        enter(processor, qemu_plugin_scoreboard_find(balances, processor), data);
}

static void enter_parallel(unsigned processor, void *data)
{
    if (processor < QEMU_MOST_PROCESSORS)
        enter(processor, &region->rings[processor].balance, data);
}

static void pay_parallel(unsigned processor, void *amount)
{
    if (processor < QEMU_MOST_PROCESSORS)
        region->rings[processor].balance += (uintptr_t)amount;
}

/*
 * Version 1 can add inline only to one address, which serves while there is one processor. QEMU
 * translates everything anew for a program's second thread, unless it has mapped shared memory.
 */
static void enter_alone(unsigned processor, void *data)
{
    if (__builtin_expect(!is_parallel, 1)) {
        enter(0, &region->lone_balance, data);
        return;
    }

    if (!region->has_unchecked_blocks)
        region->has_unchecked_blocks = 1;
    enter_parallel(processor, (void *)(uintptr_t)(uint32_t)(uintptr_t)data);
}

static void add_payment(struct instruction *instruction, uint64_t amount)
{
    if (balances)
        qemu_plugin_register_vcpu_insn_exec_inline_per_vcpu(instruction, INLINE_ADD,
                                                            (struct score){balances, 0}, amount);
    else if (is_parallel)
        qemu_plugin_register_vcpu_insn_exec_cb(instruction, pay_parallel, READS_NO_REGISTERS,
                                               (void *)(uintptr_t)amount);
    else
        qemu_plugin_register_vcpu_insn_exec_inline(instruction, INLINE_ADD, &region->lone_balance,
                                                   amount);
}

/* Some releases list an x86 instruction that crosses a page in a block which stops before it. */
static bool may_be_left_out(const struct block *block, size_t index)
{
    uint64_t address = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(block, index));

    return address % X86_PAGE > X86_PAGE - QEMU_LONGEST_INSTRUCTION;
}

/* Returns their sum. */
static uint64_t add_payments(struct block *block, const uint8_t *code)
{
    size_t count = qemu_plugin_tb_n_insns(block);
    enum encoding encoding = faults_encoding(region->family, code, count);
    size_t first = 0;
    size_t latest = 0;

    /* At the end of a page, Thumb code may look like Arm code: see table.c. */
    uint64_t start = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(block, 0));
    if (encoding == ENCODING_ARM && (start + 4 * count) % SMALLEST_ARM_PAGE == 0)
        encoding = ENCODING_UNKNOWN;

    for (size_t i = 1; i < count; i++, code += 1 + *code) {
        if (!faults_are_possible(encoding, code + 1, *code) &&
            !(encoding == ENCODING_X86 && may_be_left_out(block, i)))
            continue;

        if (latest)
            add_payment(qemu_plugin_tb_get_insn(block, latest), i - latest);
        first = first ? first : i;
        latest = i;
    }
    if (latest)
        add_payment(qemu_plugin_tb_get_insn(block, latest), count - latest);
    return first ? count - first : 0;
}

static void translate(struct block *block)
{
    if (region->is_detached || !qemu_plugin_tb_n_insns(block))
        return;

    pthread_mutex_lock(&lock);
    const uint8_t *code = table_add(region, block);
    uint64_t number = code ? ++translations : 0;
    pthread_mutex_unlock(&lock);
    if (!code) {
        __atomic_store_n(&region->has_full_table, 1, __ATOMIC_RELEASE);
        return;
    }

    if (region->watches_tasks)
        tasks_watch(block);

    run_callback *call = balances ? enter_scored : is_parallel ? enter_parallel : enter_alone;
    qemu_plugin_register_vcpu_tb_exec_cb(
        block, call, READS_NO_REGISTERS,
        (void *)(uintptr_t)(add_payments(block, code) << 32 | number));
}

static void begin_processor(unsigned processor)
{
    pthread_mutex_lock(&lock);
    if (processor >= QEMU_MOST_PROCESSORS)
        region->has_too_many_processors = 1;
    else if (processor >= region->ring_count)
        __atomic_store_n(&region->ring_count, processor + 1, __ATOMIC_RELEASE);
    if (processor > 0 && !is_parallel)
        region->has_lone_balance = 0;
    is_parallel = is_parallel || processor > 0;
    pthread_mutex_unlock(&lock);
}

/* In system mode, this is called from another thread, while the processor may still be running. */
static void end_processor(unsigned processor)
{
    if (processor >= QEMU_MOST_PROCESSORS || region->is_system)
        return;

    rings_settle(region, processor,
                 balances ? qemu_plugin_scoreboard_find(balances, processor)
                          : &region->rings[processor].balance);
    rings_put(region, processor, QEMU_WORD_END);
}

/* Leaves each last block's balance where the recorder can see it. */
static void end_emulation(void)
{
    for (unsigned processor = 0; balances && processor < region->ring_count; processor++)
        region->rings[processor].balance =
            *(const uint64_t *)qemu_plugin_scoreboard_find(balances, processor);
}

static void translate_with_id(uint64_t id, struct block *block)
{
    (void)id;
    translate(block);
}

static void begin_processor_with_id(uint64_t id, unsigned processor)
{
    (void)id;
    begin_processor(processor);
}

static void end_processor_with_id(uint64_t id, unsigned processor)
{
    (void)id;
    end_processor(processor);
}

/* A child inherits code that writes to the region, so it gets one that nobody reads. */
static void leave_in_child(void)
{
    __atomic_fetch_add(&region->other_processes, 1, __ATOMIC_RELAXED);
    if (mmap(region, sizeof(*region), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != MAP_FAILED)
        region->is_detached = 1;
}

static void follow_forks(void)
{
    if (__register_atfork)
        __register_atfork(NULL, NULL, leave_in_child, NULL);
    else if (pthread_atfork)
        pthread_atfork(NULL, NULL, leave_in_child);
}

static struct qemu_region *map_region(const char *path)
{
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;

    struct qemu_region *mapped =
        lseek(descriptor, 0, SEEK_END) == sizeof(*mapped)
            ? mmap(NULL, sizeof(*mapped), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)
            : MAP_FAILED;
    close(descriptor);
    if (mapped == MAP_FAILED || mapped->magic != QEMU_REGION_MAGIC)
        return NULL;

    madvise(mapped, sizeof(*mapped), MADV_DONTDUMP);
    return mapped;
}

static bool has_icount(void)
{
    static char line[1 << 16];
    int descriptor = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;

    ssize_t size = read(descriptor, line, sizeof(line));
    close(descriptor);
    return size > 0 && memmem(line, (size_t)size, "-icount", sizeof("-icount"));
}

static enum qemu_state describe(const struct emulator *emulator)
{
    static const char *const targets[QEMU_FAMILIES] = {
        [QEMU_ARM] = "arm",         [QEMU_AARCH64] = "aarch64", [QEMU_RISCV32] = "riscv32",
        [QEMU_RISCV64] = "riscv64", [QEMU_I386] = "i386",       [QEMU_X86_64] = "x86_64",
    };

    region->emulator = (uint32_t)getpid();
    region->interface = (uint32_t)emulator->interface;
    if (emulator->interface < QEMU_OLDEST_INTERFACE || emulator->interface > QEMU_NEWEST_INTERFACE)
        return QEMU_UNKNOWN_INTERFACE;

    region->is_system = emulator->is_system;
    region->has_icount = has_icount();
    tasks_start(region, emulator);
    strncpy(region->target, emulator->target, sizeof(region->target) - 1);
    while (region->family < QEMU_FAMILIES && strcmp(targets[region->family], emulator->target) != 0)
        region->family++;
    return region->family < QEMU_FAMILIES ? QEMU_RECORDING : QEMU_UNKNOWN_TARGET;
}

static void register_callbacks(uint64_t id, bool has_ids)
{
    qemu_plugin_register_vcpu_tb_trans_cb(
        id, has_ids ? (any_callback *)translate_with_id : (any_callback *)translate, NULL);
    qemu_plugin_register_vcpu_init_cb(
        id, has_ids ? (any_callback *)begin_processor_with_id : (any_callback *)begin_processor,
        NULL);
    qemu_plugin_register_vcpu_exit_cb(
        id, has_ids ? (any_callback *)end_processor_with_id : (any_callback *)end_processor, NULL);
    qemu_plugin_register_atexit_cb(id, end_emulation, NULL);
}

int qemu_plugin_install(uint64_t id, const struct emulator *emulator, int count, char **arguments)
{
    if (count == 1 && strncmp(arguments[0], REGION_ARGUMENT, strlen(REGION_ARGUMENT)) == 0)
        region = map_region(arguments[0] + strlen(REGION_ARGUMENT));
    if (!region) {
        dprintf(STDERR_FILENO, "sonde: the plugin cannot reach its recorder; start QEMU with "
                               "`sonde record qemu`, of the same build\n");
        return -1;
    }

    uint32_t absent = QEMU_ABSENT;
    if (!__atomic_compare_exchange_n(&region->state, &absent, QEMU_CLAIMED, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE)) {
        __atomic_fetch_add(&region->other_processes, 1, __ATOMIC_RELAXED);
        return 0;
    }

    enum qemu_state state = describe(emulator);
    __atomic_store_n(&region->state, state, __ATOMIC_RELEASE);
    if (state != QEMU_RECORDING)
        return -1;

    if (emulator->interface >= FIRST_WITH_SCOREBOARDS)
        balances = qemu_plugin_scoreboard_new(sizeof(uint64_t));
    is_parallel = emulator->is_system && emulator->processors.most > 1;
    region->has_lone_balance = !balances && !is_parallel;
    if (!emulator->is_system)
        follow_forks();
    register_callbacks(id, emulator->interface < FIRST_WITHOUT_IDS);
    return 0;
}
