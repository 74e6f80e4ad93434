/*
 * What a stream that offers interrupts says of them. Handlers enter and leave on a thread of their
 * own, which has no samples, and these events carry the values below.
 */
#ifndef MODEL_INTERRUPT_H
#define MODEL_INTERRUPT_H

#include "base/units.h"

/* The function that a sleeping core's samples go to. */
#define SLEEP_LABEL "[sleep]"

/* Only the first is there if the chip sent no timestamps. */
enum interrupt_value {
    INTERRUPT_NUMBER,     /* as Arm numbers exceptions: 15 is SysTick, and 16 is IRQ 0 */
    INTERRUPT_STAMP,      /* the chip's own clock, which is exact where the timeline may not be */
    INTERRUPT_STAMP_UNIT, /* an enum unit */
    INTERRUPT_VALUES,
};

/* "SysTick" or "IRQ 28". */
struct figure interrupt_name(uint64_t number);

#endif
