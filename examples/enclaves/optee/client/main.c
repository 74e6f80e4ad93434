/* client [WORDS]: prints the last state. Only its Makefile knows of sonde. */
#include "sealer.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <tee_client_api.h>

#define MESSAGES 10
#define ROUNDS 50
#define USUAL_WORDS 2000

static void check(TEEC_Result result, const char *step)
{
    if (result != TEEC_SUCCESS)
        errx(EXIT_FAILURE, "cannot %s: 0x%x", step, result);
}

static uint32_t invoke(TEEC_Session *session, enum sealer_command command, uint32_t state,
                       uint32_t count)
{
    TEEC_Operation operation = {
        .paramTypes = TEEC_PARAM_TYPES(TEEC_VALUE_INOUT, TEEC_NONE, TEEC_NONE, TEEC_NONE),
        .params[0].value = {state, count},
    };

    check(TEEC_InvokeCommand(session, command, &operation, NULL), "invoke a command");
    return operation.params[0].value.a;
}

int main(int count, char **arguments)
{
    const TEEC_UUID uuid = SEALER_UUID;
    uint32_t words = count > 1 ? (uint32_t)strtoul(arguments[1], NULL, 10) : USUAL_WORDS;
    uint32_t state = 1;
    TEEC_Context context;
    TEEC_Session session;

    check(TEEC_InitializeContext(NULL, &context), "reach the TEE");
    check(TEEC_OpenSession(&context, &session, &uuid, TEEC_LOGIN_PUBLIC, NULL, NULL, NULL),
          "open a session");

    for (int message = 0; message < MESSAGES; message++) {
        state = invoke(&session, SEALER_DIGEST, state, words);
        state = invoke(&session, SEALER_SEAL, state, ROUNDS);
    }

    TEEC_CloseSession(&session);
    TEEC_FinalizeContext(&context);
    printf("%08x\n", state);
    return 0;
}
