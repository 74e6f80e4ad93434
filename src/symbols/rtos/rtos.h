/* Which RTOS an image has, where that keeps its tasks, and how to read them from a target. */
#ifndef SYMBOLS_RTOS_RTOS_H
#define SYMBOLS_RTOS_RTOS_H

#include "symbols/image_cache.h"

#define RTOS_CHOICES "auto|none|freertos"
#define RTOS_HELP "show its tasks as threads (default: auto, by the ELF)"

/* Those choices. The kinds follow, in the order of the table in rtos.c. */
enum {
    RTOS_AUTO,
    RTOS_NONE,
    RTOS_FIRST_KIND,
};

#define RTOS_LONGEST_NAME 63
#define RTOS_MOST_LISTS 8

/* A task's handle is the address of its control block. */
typedef VECTOR(uint64_t) handle_list;

/* The target's memory. `read` returns false where it cannot be had. */
struct rtos_memory {
    bool (*read)(void *context, uint64_t address, size_t size, uint8_t *bytes);
    void *context;
};

/* Addresses are as the image runs, and 0 for what it lacks. */
struct rtos {
    const struct rtos_kind *kind; /* null if there is none */
    size_t word_size;
    bool is_assumed; /* the image does not describe the control block */

    uint64_t current; /* the pointer to the task that runs */
    uint64_t started; /* a word that is 0 until the scheduler starts */

    /* A task is on one list, by an item in its control block, and the list tells its state. */
    uint64_t ready_lists; /* an array */
    uint64_t ready_lists_size;
    uint64_t blocked_lists[RTOS_MOST_LISTS];
    uint64_t deleted_list;

    /* Offsets in the control block. */
    struct member_place name;
    uint64_t item;
    uint64_t owner;     /* a word that points back to the block */
    uint64_t container; /* one that points to the list */

    /* Offsets in a list and in an item. */
    uint64_t list_size;
    uint64_t list_count;
    uint64_t list_end; /* an item that closes the ring */
    uint64_t item_next;
    uint64_t item_previous;
};

/* An entry of the table. */
struct rtos_kind {
    const char *name;
    const char *symbol; /* by which it is recognised */

    /* Fills in everything after `word_size`. */
    void (*find_layout)(struct rtos *rtos, struct image *image, uint64_t bias);

    /* Appends the ready tasks, or all. A list that is being changed may give too few, or junk. */
    void (*list_tasks)(const struct rtos *rtos, const struct rtos_memory *memory, bool only_ready,
                       handle_list *handles);
};

extern const struct rtos_kind freertos_kind;

/* Looks in the given images. Only a kind that was chosen by name and is not there is an error. */
bool rtos_find(struct rtos *rtos, int choice, const struct image_cache *images,
               struct error *error);

/* Names it in the metadata, and warns if its layout is assumed. */
void rtos_describe(const struct rtos *rtos, struct catalog *catalog);

/* For the kinds: a variable, also under the name that link-time optimisation gives it; or null. */
const struct symbol *rtos_find_variable(const struct image *image, const char *name);

/* Gives 0 where it cannot be read. */
uint64_t rtos_read_word(const struct rtos *rtos, const struct rtos_memory *memory,
                        uint64_t address);

/* The handle of the task that runs; 0 before the scheduler starts. */
uint64_t rtos_read_current(const struct rtos *rtos, const struct rtos_memory *memory);

/* For the caller to free. Null if there is no control block at the handle. */
char *rtos_read_name(const struct rtos *rtos, const struct rtos_memory *memory, uint64_t handle);

#endif
