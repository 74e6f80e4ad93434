/* FreeRTOS on one core: the variables of its tasks.c, and the rings of its list.h. */
#include "symbols/rtos/rtos.h"

#define USUAL_NAME_SIZE 16
#define LARGEST_READ 16384
#define LONGEST_LIST 1024

static uint64_t address_of(const struct image *image, const char *name, uint64_t bias)
{
    const struct symbol *symbol = rtos_find_variable(image, name);
    return symbol ? symbol->address + bias : 0;
}

static uint64_t offset_of(struct image *image, const char *tag, const char *member, uint64_t usual)
{
    struct member_place place = {usual};

    image_find_member(image, tag, member, &place);
    return place.offset;
}

/* The usual offsets are those with no MPU and no integrity checks, where every member is a word. */
static void find_offsets(struct rtos *rtos, struct image *image)
{
    uint64_t word = rtos->word_size;
    struct member_place end = {2 * word, 3 * word};
    struct member_place check = {0};

    rtos->name = (struct member_place){13 * word, USUAL_NAME_SIZE};
    rtos->is_assumed = !image_find_member(image, "tskTaskControlBlock", "pcTaskName", &rtos->name);
    rtos->item = offset_of(image, "tskTaskControlBlock", "xStateListItem", word);
    rtos->item_next = offset_of(image, "xLIST_ITEM", "pxNext", word);
    rtos->item_previous = rtos->item_next + word;
    rtos->owner = rtos->item + rtos->item_previous + word;
    rtos->container = rtos->owner + word;

    image_find_member(image, "xLIST", "xListEnd", &end);
    image_find_member(image, "xLIST", "xListIntegrityValue2", &check);
    rtos->list_count = offset_of(image, "xLIST", "uxNumberOfItems", 0);
    rtos->list_end = end.offset;
    rtos->list_size = (end.offset + end.size + check.size + word - 1) / word * word;
}

static void find_layout(struct rtos *rtos, struct image *image, uint64_t bias)
{
    static const char *const blocked[] = {"xDelayedTaskList1", "xDelayedTaskList2",
                                          "xSuspendedTaskList"};
    const struct symbol *ready = rtos_find_variable(image, "pxReadyTasksLists");

    rtos->current = address_of(image, "pxCurrentTCB", bias);
    rtos->started = address_of(image, "xSchedulerRunning", bias);
    rtos->deleted_list = address_of(image, "xTasksWaitingTermination", bias);
    rtos->ready_lists = ready ? ready->address + bias : 0;
    rtos->ready_lists_size = ready ? ready->size : 0;
    for (size_t i = 0; i < COUNT_OF(blocked); i++)
        rtos->blocked_lists[i] = address_of(image, blocked[i], bias);
    find_offsets(rtos, image);
}

static uint64_t word_in(const struct rtos *rtos, struct bytes bytes, uint64_t offset)
{
    bytes_take(&bytes, offset);
    return bytes_fixed(&bytes, rtos->word_size);
}

/* The list itself points to its first and last items, so most lists need no further reading. */
static void walk_list(const struct rtos *rtos, const struct rtos_memory *memory, uint64_t address,
                      struct bytes list, handle_list *handles)
{
    uint64_t count = word_in(rtos, list, rtos->list_count);
    uint64_t item = word_in(rtos, list, rtos->list_end + rtos->item_next);
    uint64_t last = word_in(rtos, list, rtos->list_end + rtos->item_previous);

    for (; count && count <= LONGEST_LIST && item && item != address + rtos->list_end; count--) {
        vector_push(handles, item - rtos->item);
        if (item == last)
            return;
        item = count == 2 ? last : rtos_read_word(rtos, memory, item + rtos->item_next);
    }
}

static void walk_lists(const struct rtos *rtos, const struct rtos_memory *memory, uint64_t address,
                       uint64_t size, handle_list *handles)
{
    uint8_t contents[LARGEST_READ];
    if (!address || !rtos->list_size || size > LARGEST_READ ||
        !memory->read(memory->context, address, size, contents))
        return;

    for (uint64_t at = 0; rtos->list_size <= size - at; at += rtos->list_size)
        walk_list(rtos, memory, address + at, bytes_over(contents + at, rtos->list_size), handles);
}

static void list_tasks(const struct rtos *rtos, const struct rtos_memory *memory, bool only_ready,
                       handle_list *handles)
{
    walk_lists(rtos, memory, rtos->ready_lists, rtos->ready_lists_size, handles);
    for (size_t i = 0; !only_ready && i < RTOS_MOST_LISTS; i++)
        walk_lists(rtos, memory, rtos->blocked_lists[i], rtos->list_size, handles);
}

const struct rtos_kind freertos_kind = {"FreeRTOS", "pxCurrentTCB", find_layout, list_tasks};
