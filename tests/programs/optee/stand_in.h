/*
 * As much of the GlobalPlatform interfaces as the OP-TEE port and its example use, for a test that
 * has no kit. The test gives this file the names of the kit's headers.
 */
#ifndef TESTS_OPTEE_STAND_IN_H
#define TESTS_OPTEE_STAND_IN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define EMSG(...) fprintf(stderr, __VA_ARGS__)
#define TEE_NUM_PARAMS 4
#define TEE_PARAM_TYPES(a, b, c, d) ((a) | (b) << 4 | (c) << 8 | (d) << 12)
#define TEEC_PARAM_TYPES TEE_PARAM_TYPES

enum {
    TEE_SUCCESS,
    TEE_ERROR_BAD_PARAMETERS,
    TEE_ERROR_NOT_SUPPORTED,
    TEE_ERROR_TARGET_DEAD
};
enum {
    TEEC_SUCCESS
};
enum {
    TEEC_LOGIN_PUBLIC
};
enum {
    TEEC_NONE,
    TEEC_VALUE_OUTPUT,
    TEEC_VALUE_INOUT,
    TEEC_MEMREF_TEMP_OUTPUT
};
enum {
    TEE_PARAM_TYPE_NONE,
    TEE_PARAM_TYPE_VALUE_OUTPUT,
    TEE_PARAM_TYPE_VALUE_INOUT,
    TEE_PARAM_TYPE_MEMREF_OUTPUT,
};

typedef uint32_t TEE_Result, TEEC_Result, TEEC_Context, TEEC_Session;

typedef union {
    struct {
        void *buffer;
        size_t size;
    } memref, tmpref;
    struct {
        uint32_t a, b;
    } value;
} TEE_Param;

typedef struct {
    uint32_t paramTypes;
    TEE_Param params[TEE_NUM_PARAMS];
} TEEC_Operation;

typedef struct {
    uint32_t timeLow;
    uint16_t timeMid, timeHiAndVersion;
    uint8_t clockSeqAndNode[8];
} TEEC_UUID;

TEE_Result TA_CreateEntryPoint(void);
TEE_Result TA_OpenSessionEntryPoint(uint32_t types, TEE_Param parameters[4], void **context);
void TA_CloseSessionEntryPoint(void *context);
TEE_Result TA_InvokeCommandEntryPoint(void *context, uint32_t command, uint32_t types,
                                      TEE_Param parameters[4]);

void TEE_GenerateRandom(void *bytes, size_t size);
uint64_t barrier_read_counter_timer(void);
uint32_t read_cntfrq(void);

TEEC_Result TEEC_InitializeContext(const char *name, TEEC_Context *context);
void TEEC_FinalizeContext(TEEC_Context *context);
TEEC_Result TEEC_OpenSession(TEEC_Context *context, TEEC_Session *session, const TEEC_UUID *uuid,
                             uint32_t method, const void *login, TEEC_Operation *operation,
                             uint32_t *origin);
TEEC_Result TEEC_InvokeCommand(TEEC_Session *session, uint32_t command, TEEC_Operation *operation,
                               uint32_t *origin);
void TEEC_CloseSession(TEEC_Session *session);

#endif
