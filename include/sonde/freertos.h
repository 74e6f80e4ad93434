/*
 * FreeRTOS's trace hooks, for `sonde record rtt`. Include it at the end of FreeRTOSConfig.h. The
 * macros are expanded only inside the kernel's tasks.c, whose names they use.
 */
#ifndef SONDE_FREERTOS_H
#define SONDE_FREERTOS_H

#ifndef __ASSEMBLER__

#include "firmware.h"

#if defined(configNUMBER_OF_CORES) && configNUMBER_OF_CORES > 1
#error "sonde's firmware probe is for one core"
#endif

#define SONDE_FREERTOS(event, task) SONDE_TASK(event, task, (task)->pcTaskName)

/* There are many ways to block, and not every one has a hook. All leave the ready list. */
#define traceTASK_SWITCHED_OUT()                                                   \
    do {                                                                           \
        if (!listIS_CONTAINED_WITHIN(&pxReadyTasksLists[pxCurrentTCB->uxPriority], \
                                     &pxCurrentTCB->xStateListItem))               \
            SONDE_FREERTOS(SONDE_TASK_BLOCKED, pxCurrentTCB);                      \
    } while (0)

#define traceTASK_SWITCHED_IN() SONDE_FREERTOS(SONDE_TASK_RUNS, pxCurrentTCB)
#define traceTASK_SUSPEND(task) SONDE_FREERTOS(SONDE_TASK_BLOCKED, task)
#define traceTASK_DELETE(task) SONDE_FREERTOS(SONDE_TASK_DELETED, task)
#define traceMOVED_TASK_TO_READY_STATE(task) SONDE_FREERTOS(SONDE_TASK_READY, task)

#endif
#endif
