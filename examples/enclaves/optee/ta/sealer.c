/* An ordinary trusted application. Only its sub.mk knows of sonde. */
#include "sealer.h"

#include "../../work.h"

#include <tee_internal_api.h>

/* Too short to be worth timing, which an adaptive recording finds out. */
static __attribute__((noinline)) uint32_t absorb(uint32_t state, uint32_t word)
{
    return (state ^ word) * 16777619;
}

static __attribute__((noinline)) uint32_t digest(uint32_t state, uint32_t words)
{
    while (words--)
        state = absorb(state, words);
    return state;
}

TEE_Result TA_CreateEntryPoint(void)
{
    return TEE_SUCCESS;
}

void TA_DestroyEntryPoint(void)
{
}

TEE_Result TA_OpenSessionEntryPoint(uint32_t types __unused, TEE_Param parameters[4] __unused,
                                    void **context __unused)
{
    return TEE_SUCCESS;
}

void TA_CloseSessionEntryPoint(void *context __unused)
{
}

TEE_Result TA_InvokeCommandEntryPoint(void *context __unused, uint32_t command, uint32_t types,
                                      TEE_Param parameters[4])
{
    if (types != TEE_PARAM_TYPES(TEE_PARAM_TYPE_VALUE_INOUT, TEE_PARAM_TYPE_NONE,
                                 TEE_PARAM_TYPE_NONE, TEE_PARAM_TYPE_NONE))
        return TEE_ERROR_BAD_PARAMETERS;

    uint32_t *state = &parameters[0].value.a;
    uint32_t count = parameters[0].value.b;
    switch (command) {
    case SEALER_SEAL:
        while (count--)
            *state = seal(*state);
        return TEE_SUCCESS;
    case SEALER_DIGEST:
        *state = digest(*state, count);
        return TEE_SUCCESS;
    default:
        return TEE_ERROR_NOT_SUPPORTED;
    }
}
