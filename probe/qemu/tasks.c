#include "tasks.h"

#include "rings.h"

#include <string.h>

/* Twice as many as there can be tasks, so that a search always ends. */
#define SLOTS (2 * QEMU_MOST_TASKS)

/* The ready lists hold counts as well as pointers. */
#define LOWEST_POINTER 1024

/* By its control block. A slot stays when its task is deleted, for the next that is put there. */
struct slot {
    uint64_t handle;
    uint32_t task; /* 1 + its index in the region, or 0 */
};

static struct qemu_region *region;
static struct qemu_rtos rtos;
static int accesses;
static struct byte_array *scratch; /* null if the interface cannot read memory */
static struct slot slots[SLOTS];
static uint32_t task_count;

static bool read_memory(uint64_t address, void *bytes, size_t size)
{
    if (!scratch)
        return cpu_memory_rw_debug(qemu_get_cpu(0), address, bytes, size, false) == 0;
    if (!qemu_plugin_read_memory_vaddr(address, scratch, size))
        return false;

    memcpy(bytes, scratch->data, size);
    return true;
}

/* Host and target are both little-endian. */
static uint64_t read_word(uint64_t address)
{
    uint64_t word = 0;
    return read_memory(address, &word, rtos.word_size) ? word : 0;
}

static struct slot *slot_of(uint64_t handle)
{
    uint64_t index = handle / 4;

    while (slots[index % SLOTS].handle && slots[index % SLOTS].handle != handle)
        index++;
    return &slots[index % SLOTS];
}

static bool is_task(uint64_t handle)
{
    return handle && !(handle % rtos.word_size) && read_word(handle + rtos.owner) == handle;
}

static bool is_in_ready_lists(uint64_t address)
{
    return address - rtos.ready_lists < rtos.ready_lists_size;
}

static void tell(enum qemu_task_news news, uint32_t task)
{
    rings_put(region, 0, QEMU_WORD_TASK | (uint32_t)news << 16 | task);
}

static void tell_state(struct slot *slot)
{
    uint64_t list = read_word(slot->handle + rtos.container);
    uint32_t task = slot->task - 1;

    if ((list && list == rtos.deleted_list) || !is_task(slot->handle)) {
        tell(QEMU_TASK_DELETED, task);
        slot->task = 0;
    } else if (rtos.ready_lists_size) {
        tell(!list                     ? QEMU_TASK_UNLISTED
             : is_in_ready_lists(list) ? QEMU_TASK_READY
                                       : QEMU_TASK_BLOCKED,
             task);
    }
}

/* The index of the task that is there, or QEMU_NO_TASK. */
static uint32_t reach(uint64_t handle)
{
    struct slot *slot = slot_of(handle);
    if (slot->task)
        return slot->task - 1;
    if (!is_task(handle))
        return QEMU_NO_TASK;
    if (task_count == QEMU_MOST_TASKS) {
        region->has_too_many_tasks = 1;
        return QEMU_NO_TASK;
    }

    uint32_t index = task_count++;
    region->tasks[index].handle = handle;
    read_memory(handle + rtos.name, region->tasks[index].name, rtos.name_size);
    *slot = (struct slot){handle, 1 + index};
    tell_state(slot);
    return index;
}

static void note_listed(uint64_t item)
{
    if (item >= LOWEST_POINTER && !(item % rtos.word_size) && !is_in_ready_lists(item))
        reach(item - rtos.item);
}

/* The pointer is set as tasks are created, long before any of them runs. */
static void tell_current(void)
{
    if (!rtos.started || read_word(rtos.started))
        tell(QEMU_TASK_CHOSEN, reach(read_word(rtos.current)));
}

static void after_access(unsigned processor, uint32_t access, uint64_t address, void *data)
{
    struct slot *slot = slot_of(address - rtos.container);
    bool may_switch = address == rtos.current || address == rtos.started;
    (void)processor, (void)data;

    if (__builtin_expect(!slot->task && !may_switch && !is_in_ready_lists(address), 1) ||
        !qemu_plugin_mem_is_store(access))
        return;

    if (slot->task)
        tell_state(slot);
    else if (may_switch)
        tell_current();
    else
        note_listed(read_word(address));
}

void tasks_start(struct qemu_region *shared, const struct emulator *emulator)
{
    region = shared;
    rtos = region->rtos;
    if (!rtos.current || !emulator->is_system || emulator->processors.most > 1)
        return;

    /* Some releases with version 1 take the flag for stores to mean loads. */
    accesses = emulator->interface < FIRST_WITH_SCOREBOARDS ? ON_ALL_ACCESSES : ON_STORES;
    if (qemu_plugin_read_memory_vaddr && g_byte_array_new)
        scratch = g_byte_array_new();
    region->watches_tasks = scratch || (cpu_memory_rw_debug && qemu_get_cpu);
}

void tasks_watch(struct block *block)
{
    for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++)
        qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(block, i), after_access,
                                         READS_NO_REGISTERS, accesses, NULL);
}
