/* The trusted application's side. The linker puts it in front of the entry points: see sub.mk. */

/* For an application of API 1.1, the kit's own entry points convert the parameters after these. */
#undef __OPTEE_CORE_API_COMPAT_1_1

#include "command.h"

#include <sonde/enclave.h>

#include <tee_internal_api.h>

#if defined(SONDE_COUNTER)
#include "counter.h"
#endif

#define MICROSECONDS_IN_SECOND 1000000

#define WRAP(name)                  \
    __typeof__(name) __real_##name; \
    SONDE_NO_TRACE __typeof__(name) __wrap_##name

WRAP(TA_CreateEntryPoint);
WRAP(TA_OpenSessionEntryPoint);
WRAP(TA_CloseSessionEntryPoint);
WRAP(TA_InvokeCommandEntryPoint);

_Static_assert(SONDE_BUFFER >= 4096, "SONDE_BUFFER is 4096 bytes or more");

static uint32_t instance;
static unsigned sessions;
static bool is_recording;

static SONDE_NO_TRACE void start_recording(void)
{
    /* An instance runs one entry point at a time, so it is one thread. */
    static uint64_t memory[SONDE_ENCLAVE_MEMORY(1) / sizeof(uint64_t)];
    static uint64_t buffer[SONDE_BUFFER / sizeof(uint64_t)];
    static struct sonde_enclave_port port = {.memory = memory, .memory_size = sizeof(memory)};

#if defined(SONDE_COUNTER)
    port.read_clock = read_counter;
    port.clock_hz = read_cntfrq();
#endif

#if defined(SONDE_FREQUENT)
    uint64_t short_ticks = port.clock_hz * SONDE_SHORT / MICROSECONDS_IN_SECOND;
    enum sonde_enclave_result result =
        sonde_enclave_start_adaptive(&port, buffer, sizeof(buffer), SONDE_FREQUENT, short_ticks);
#else
    enum sonde_enclave_result result = sonde_enclave_start(&port, buffer, sizeof(buffer));
#endif

    is_recording = result == SONDE_ENCLAVE_OK;
    if (!is_recording)
        EMSG("sonde: the probe did not start: result %d of <sonde/enclave.h>", (int)result);
}

/* Returns false if the room ran out first. */
static SONDE_NO_TRACE bool copy_all(char *parcel, size_t room, size_t *used)
{
    while (room - *used >= SONDE_ENCLAVE_SMALLEST_COPY) {
        size_t size = sonde_enclave_copy_out(parcel + *used, room - *used);
        if (!size)
            return true;
        *used += size;
    }
    return false;
}

static SONDE_NO_TRACE TEE_Result answer(TEE_Param parameters[TEE_NUM_PARAMS])
{
    uint32_t request = parameters[0].value.a;
    char *parcel = parameters[2].memref.buffer;
    size_t room = parcel ? parameters[2].memref.size : 0;
    size_t used = 0;
    bool is_empty = request != SONDE_OPTEE_IDENTIFY && copy_all(parcel, room, &used);

    /* The ending leaves whole, in an answer of its own, so that a new session cannot erase it. */
    if (request == SONDE_OPTEE_FINISH && sessions == 1 && is_recording && is_empty) {
        if (!used) {
            sonde_enclave_stop();
            is_recording = false;
        }
        is_empty = !used && copy_all(parcel, room, &used);
    }

    parameters[0].value.b = !is_empty;
    parameters[1].value.a = SONDE_OPTEE_COMMAND;
    parameters[1].value.b = instance;
    parameters[2].memref.size = used;
    return TEE_SUCCESS;
}

TEE_Result __wrap_TA_CreateEntryPoint(void)
{
    if (!is_recording) {
        TEE_GenerateRandom(&instance, sizeof(instance));
        start_recording();
    }
    return __real_TA_CreateEntryPoint();
}

TEE_Result __wrap_TA_OpenSessionEntryPoint(uint32_t types, TEE_Param parameters[TEE_NUM_PARAMS],
                                           void **context)
{
    /* An instance that is kept alive outlasts its last session, and so its recording. */
    if (!is_recording)
        start_recording();

    TEE_Result result = __real_TA_OpenSessionEntryPoint(types, parameters, context);
    sessions += result == TEE_SUCCESS;
    return result;
}

void __wrap_TA_CloseSessionEntryPoint(void *context)
{
    __real_TA_CloseSessionEntryPoint(context);
    sessions--;
}

TEE_Result __wrap_TA_InvokeCommandEntryPoint(void *context, uint32_t command, uint32_t types,
                                             TEE_Param parameters[TEE_NUM_PARAMS])
{
    if (command == SONDE_OPTEE_COMMAND &&
        types == TEE_PARAM_TYPES(TEE_PARAM_TYPE_VALUE_INOUT, TEE_PARAM_TYPE_VALUE_OUTPUT,
                                 TEE_PARAM_TYPE_MEMREF_OUTPUT, TEE_PARAM_TYPE_NONE))
        return answer(parameters);
    return __real_TA_InvokeCommandEntryPoint(context, command, types, parameters);
}
