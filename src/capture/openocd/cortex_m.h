/* A Cortex-M core through any OpenOCD from 0.10 on: memory, registers, run control and flash. */
#ifndef CAPTURE_OPENOCD_CORTEX_M_H
#define CAPTURE_OPENOCD_CORTEX_M_H

#include "capture/openocd/openocd.h"
#include "model/diagnostics.h"
#include "symbols/image.h"

struct cortex_m {
    struct openocd openocd;
    bool is_halted; /* when it was last seen */
    bool has_cycle_counter;
    bool can_sample; /* onto the SWO pin */
    bool is_armv8;   /* of the main line */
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
bool cortex_m_attach(struct cortex_m *core, struct error *error);

/* Removes its breakpoints, and leaves it as it was found: running or halted, and counting or not.
 */
bool cortex_m_restore(struct cortex_m *core, struct error *error);

/* Whether OpenOCD, or a script that it ran, defines this. */
bool cortex_m_has_command(struct cortex_m *core, const char *name);

bool cortex_m_read(struct cortex_m *core, uint32_t address, uint32_t *value, struct error *error);
bool cortex_m_write(struct cortex_m *core, uint32_t address, uint32_t value, struct error *error);

/* Appends the bytes of `count` words in a row. */
bool cortex_m_read_words(struct cortex_m *core, uint32_t address, unsigned count,
                         byte_buffer *bytes, struct error *error);

/* Appends `count` readings of one address. */
bool cortex_m_read_often(struct cortex_m *core, uint32_t address, unsigned count, id_list *values,
                         struct error *error);

/* These two need it halted. */
bool cortex_m_get(struct cortex_m *core, const char *name, uint32_t *value, struct error *error);
bool cortex_m_set(struct cortex_m *core, const char *name, uint32_t value, struct error *error);

/* Brings `is_halted` up to date. */
bool cortex_m_poll(struct cortex_m *core, struct error *error);
bool cortex_m_halt(struct cortex_m *core, struct error *error);
bool cortex_m_resume(struct cortex_m *core, struct error *error);

/* Leaves it halted at its first instruction, and prepared. */
bool cortex_m_reset(struct cortex_m *core, struct error *error);

/* Makes these the hardware breakpoints. An address may be listed twice. */
bool cortex_m_break_at(struct cortex_m *core, const id_list *addresses, struct error *error);

/* Programs, verifies and resets. */
bool cortex_m_flash(struct cortex_m *core, const struct image *image, struct error *error);

/* Compares words from all over the image's code with the chip's, and fails if they differ. */
bool cortex_m_check_image(struct cortex_m *core, const struct image *image, struct error *error);

/* For a halt that was not ours: warns, and has the core left halted. */
void cortex_m_note_halt(struct cortex_m *core, uint32_t pc, struct diagnostics *diagnostics);

#endif
