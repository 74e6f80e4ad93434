/* A TEE in the client's own process. The application dies after LAST_COMMAND commands, if set. */
#include "stand_in.h"

#include <stdlib.h>
#include <string.h>

#define UNUSED __attribute__((unused))

static long commands;

void TEE_GenerateRandom(void *bytes, size_t size)
{
    memset(bytes, 0x11, size);
}

uint64_t barrier_read_counter_timer(void)
{
    static uint64_t ticks;
    return ++ticks;
}

uint32_t read_cntfrq(void)
{
    return 62500000;
}

TEEC_Result TEEC_InitializeContext(UNUSED const char *name, UNUSED TEEC_Context *context)
{
    return TA_CreateEntryPoint();
}

void TEEC_FinalizeContext(UNUSED TEEC_Context *context)
{
    fprintf(stderr, "%ld commands\n", commands);
}

TEEC_Result TEEC_OpenSession(UNUSED TEEC_Context *context, UNUSED TEEC_Session *session,
                             UNUSED const TEEC_UUID *uuid, UNUSED uint32_t method,
                             UNUSED const void *login, UNUSED TEEC_Operation *operation,
                             UNUSED uint32_t *origin)
{
    return TA_OpenSessionEntryPoint(0, NULL, NULL);
}

TEEC_Result TEEC_InvokeCommand(UNUSED TEEC_Session *session, uint32_t command,
                               TEEC_Operation *operation, UNUSED uint32_t *origin)
{
    const char *last = getenv("LAST_COMMAND");

    commands++;
    if (last && commands > strtol(last, NULL, 10))
        return TEE_ERROR_TARGET_DEAD;
    return TA_InvokeCommandEntryPoint(NULL, command, operation->paramTypes, operation->params);
}

void TEEC_CloseSession(UNUSED TEEC_Session *session)
{
    TA_CloseSessionEntryPoint(NULL);
}
