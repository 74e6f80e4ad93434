/* What particular chips need before trace reaches their pin, and OpenOCD's scripts leave undone. */
#ifndef CAPTURE_SWO_TARGET_CHIPS_H
#define CAPTURE_SWO_TARGET_CHIPS_H

#include "capture/openocd/cortex_m.h"

enum chip_family {
    CHIP_ORDINARY,
    CHIP_STM32H7,
    CHIP_NRF52,
};

struct chip {
    enum chip_family family;
    bool has_changed_pin;
    uint32_t original_pin_control;
};

/* Tcl for before `init`, which makes a TPIU object if the scripts made none. It never fails. */
extern const char chip_tpiu_script[];

/* By the scripts that OpenOCD was given. Fails if the chip's pin is out of reach. */
bool chip_identify(struct chip *chip, struct cortex_m *core, bool has_tpiu_object,
                   struct error *error);

/*
 * Routes trace to the pin; again after each reset. `trace_hertz` is what was asked for or 0, and
 * becomes the TPIU's clock while the core runs at `hertz`.
 */
bool chip_open_pin(struct chip *chip, struct cortex_m *core, uint64_t hertz, uint64_t *trace_hertz,
                   struct error *error);

bool chip_restore(struct chip *chip, struct cortex_m *core, struct error *error);

#endif
