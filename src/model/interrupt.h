/* Names that the views of firmware know. */
#ifndef MODEL_INTERRUPT_H
#define MODEL_INTERRUPT_H

#include "base/units.h"

/* The function that a sleeping core's samples go to. */
#define SLEEP_LABEL "[sleep]"

/* "SysTick" or "IRQ 28". */
struct figure interrupt_name(uint64_t number);

#endif
