/* Names that the views of firmware know. */
#ifndef MODEL_INTERRUPT_H
#define MODEL_INTERRUPT_H

#include "base/units.h"

/* The function that a sleeping core's samples go to. */
#define SLEEP_LABEL "[sleep]"

/* Exceptions are numbered as on Cortex-M. Those of other processors have no number. */
#define INTERRUPT_UNNUMBERED 0
#define INTERRUPT_FIRST_IRQ 16

/* "SysTick" or "IRQ 28". */
struct figure interrupt_name(uint64_t number);

#endif
