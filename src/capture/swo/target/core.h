/* A Cortex-M core through any OpenOCD from 0.10 on: memory, registers, run control and flash. */
#ifndef CAPTURE_SWO_TARGET_CORE_H
#define CAPTURE_SWO_TARGET_CORE_H

#include "capture/swo/target/openocd.h"
#include "symbols/image.h"

struct core {
    struct openocd openocd;
    bool is_halted; /* when it was last seen */
    bool has_cycle_counter;
    bool can_sample; /* onto the SWO pin */
    id_list breakpoints;

    /* The rest is the core's own. */
    bool is_attached;
    bool was_halted;
    bool has_read_memory; /* from 0.12 */
    const char *prefix;   /* which 0.10 needs on a command to answer with what it prints */
    uint32_t original_demcr;
    uint32_t original_dwt_ctrl;
};

/* Once `openocd` is open: notes how the core was found, and turns its trace blocks on. */
bool core_attach(struct core *core, struct error *error);

/* Removes its breakpoints, and leaves it as it was found: running or halted, and counting or not.
 */
bool core_restore(struct core *core, struct error *error);

bool core_read(struct core *core, uint32_t address, uint32_t *value, struct error *error);
bool core_write(struct core *core, uint32_t address, uint32_t value, struct error *error);

/* Appends `count` readings of one address. */
bool core_read_often(struct core *core, uint32_t address, unsigned count, id_list *values,
                     struct error *error);

/* These two need it halted. */
bool core_get(struct core *core, const char *name, uint32_t *value, struct error *error);
bool core_set(struct core *core, const char *name, uint32_t value, struct error *error);

/* Brings `is_halted` up to date. */
bool core_poll(struct core *core, struct error *error);
bool core_halt(struct core *core, struct error *error);
bool core_resume(struct core *core, struct error *error);

/* Leaves it halted at its first instruction, and prepared. */
bool core_reset(struct core *core, struct error *error);

/* Makes these the hardware breakpoints. An address may be listed twice. */
bool core_break_at(struct core *core, const id_list *addresses, struct error *error);

/* Programs, verifies and resets. */
bool core_flash(struct core *core, const struct image *image, struct error *error);

/* Compares words from all over the image's code with the chip's, and fails if they differ. */
bool core_check_image(struct core *core, const struct image *image, struct error *error);

#endif
