#include "model/interrupt.h"

#include <inttypes.h>
#include <stdio.h>

struct figure interrupt_name(uint64_t number)
{
    static const char *const names[INTERRUPT_FIRST_IRQ] = {
        [1] = "Reset",         [2] = "NMI",        [3] = "HardFault",   [4] = "MemManage",
        [5] = "BusFault",      [6] = "UsageFault", [7] = "SecureFault", [11] = "SVCall",
        [12] = "DebugMonitor", [14] = "PendSV",    [15] = "SysTick",
    };
    struct figure name;

    if (number >= INTERRUPT_FIRST_IRQ)
        snprintf(name.text, sizeof(name.text), "IRQ %" PRIu64, number - INTERRUPT_FIRST_IRQ);
    else if (names[number])
        snprintf(name.text, sizeof(name.text), "%s", names[number]);
    else
        snprintf(name.text, sizeof(name.text), "exception %" PRIu64, number);
    return name;
}
