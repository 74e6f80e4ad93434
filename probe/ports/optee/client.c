/*
 * The client's side. The linker puts it in front of libteec: see client.mk. After each call into a
 * traced application, it appends what that has recorded to a file.
 *
 * Only the applications that SONDE_OPTEE_UUID lists are asked, since any other could take the
 * port's command for one of its own.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <tee_client_api.h>
#include <unistd.h>

#define PARCEL_SIZE 65536
#define UUID_TEXT_SIZE 37

#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name

WRAP(TEEC_OpenSession);
WRAP(TEEC_InvokeCommand);
WRAP(TEEC_CloseSession);

struct traced_session {
    struct traced_session *next;
    TEEC_Session *session;
    char *path; /* of its instance's file */
    _Atomic bool has_failed;
    char parcel[PARCEL_SIZE]; /* belongs to whoever has locked the file */
};

static struct traced_session *traced_sessions;
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;

/* Returns false unless the port's other side answered. */
static bool ask(struct traced_session *traced, enum sonde_optee_request request,
                TEEC_Operation *operation)
{
    uint32_t origin;

    memset(operation, 0, sizeof(*operation));
    operation->paramTypes =
        TEEC_PARAM_TYPES(TEEC_VALUE_INOUT, TEEC_VALUE_OUTPUT, TEEC_MEMREF_TEMP_OUTPUT, TEEC_NONE);
    operation->params[0].value.a = request;
    operation->params[2].tmpref.buffer = traced->parcel;
    operation->params[2].tmpref.size = sizeof(traced->parcel);

    return __real_TEEC_InvokeCommand(traced->session, SONDE_OPTEE_COMMAND, operation, &origin) ==
               TEEC_SUCCESS &&
           operation->params[1].value.a == SONDE_OPTEE_COMMAND &&
           operation->params[2].tmpref.size <= sizeof(traced->parcel);
}

static void give_up(struct traced_session *traced, const char *reason)
{
    traced->has_failed = true;
    fprintf(stderr, "sonde: nothing more is saved in %s: %s\n", traced->path, reason);
}

static bool write_all(int file, const char *bytes, size_t size)
{
    while (size) {
        ssize_t written = write(file, bytes, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return false;

        bytes += written;
        size -= (size_t)written;
    }
    return true;
}

/* Sessions of one instance share its file, from any process, and its parcels must stay in order. */
static int lock_file(struct traced_session *traced)
{
    if (traced->has_failed)
        return -1;

    int file = open(traced->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (file < 0)
        give_up(traced, strerror(errno));
    while (file >= 0 && flock(file, LOCK_EX) != 0 && errno == EINTR)
        continue;
    return file;
}

/* Closing alone would leave the lock with a child that another thread has forked meanwhile. */
static void unlock_file(int file)
{
    if (file >= 0) {
        flock(file, LOCK_UN);
        close(file);
    }
}

static void save(struct traced_session *traced, int file, enum sonde_optee_request request)
{
    TEEC_Operation operation;

    for (bool has_more = true; has_more && !traced->has_failed;) {
        if (!ask(traced, request, &operation))
            give_up(traced, "the application no longer answers");
        else if (!write_all(file, traced->parcel, operation.params[2].tmpref.size))
            give_up(traced, strerror(errno));
        has_more = operation.params[0].value.b;
    }
}

static void copy_out(struct traced_session *traced)
{
    int file = lock_file(traced);

    save(traced, file, SONDE_OPTEE_COPY);
    unlock_file(file);
}

/* Returns null if the session is not traced. */
static struct traced_session *find(const TEEC_Session *session, bool removes)
{
    pthread_mutex_lock(&list_lock);
    struct traced_session **link = &traced_sessions;
    while (*link && (*link)->session != session)
        link = &(*link)->next;

    struct traced_session *traced = *link;
    if (traced && removes)
        *link = traced->next;
    pthread_mutex_unlock(&list_lock);
    return traced;
}

static void release(struct traced_session *traced)
{
    if (traced)
        free(traced->path);
    free(traced);
}

/* The path is absolute, since the client may change its folder. Returns why it failed, or null. */
static const char *identify(struct traced_session *traced, const char *uuid)
{
    TEEC_Operation operation;
    if (!ask(traced, SONDE_OPTEE_IDENTIFY, &operation))
        return "it was not built with the port's sub.mk";

    const char *wanted = secure_getenv("SONDE_OPTEE_FOLDER");
    char *folder = realpath(wanted ? wanted : ".", NULL);
    if (!folder)
        return "the folder that SONDE_OPTEE_FOLDER names cannot be found";

    unsigned instance = operation.params[1].value.b;
    if (asprintf(&traced->path, "%s/sonde-%s-%08x.bin", folder, uuid, instance) < 0)
        traced->path = NULL;
    free(folder);
    return traced->path ? NULL : strerror(ENOMEM);
}

static void begin_tracing(TEEC_Session *session, const TEEC_UUID *uuid)
{
    const char *wanted = secure_getenv("SONDE_OPTEE_UUID");
    const uint8_t *node = uuid->clockSeqAndNode;
    char text[UUID_TEXT_SIZE];

    snprintf(text, sizeof(text), "%08x-%04x-%04x-%02x%02x-%02x%02x%02x%02x%02x%02x",
             (unsigned)uuid->timeLow, uuid->timeMid, uuid->timeHiAndVersion, node[0], node[1],
             node[2], node[3], node[4], node[5], node[6], node[7]);
    if (!wanted || !strcasestr(wanted, text))
        return;

    struct traced_session *traced = calloc(1, sizeof(*traced));
    if (traced)
        traced->session = session;
    const char *failure = traced ? identify(traced, text) : strerror(ENOMEM);
    if (failure) {
        fprintf(stderr, "sonde: %s is not traced: %s\n", text, failure);
        release(traced);
        return;
    }

    pthread_mutex_lock(&list_lock);
    traced->next = traced_sessions;
    traced_sessions = traced;
    pthread_mutex_unlock(&list_lock);
    copy_out(traced);
}

TEEC_Result __wrap_TEEC_OpenSession(TEEC_Context *context, TEEC_Session *session,
                                    const TEEC_UUID *uuid, uint32_t method, const void *login,
                                    TEEC_Operation *operation, uint32_t *origin)
{
    TEEC_Result result =
        __real_TEEC_OpenSession(context, session, uuid, method, login, operation, origin);
    int error = errno;

    /* The structure may have held a session that was never closed, with another application. */
    if (result == TEEC_SUCCESS) {
        release(find(session, true));
        begin_tracing(session, uuid);
    }
    errno = error;
    return result;
}

TEEC_Result __wrap_TEEC_InvokeCommand(TEEC_Session *session, uint32_t command,
                                      TEEC_Operation *operation, uint32_t *origin)
{
    TEEC_Result result = __real_TEEC_InvokeCommand(session, command, operation, origin);
    int error = errno;

    struct traced_session *traced = find(session, false);
    if (traced)
        copy_out(traced);
    errno = error;
    return result;
}

void __wrap_TEEC_CloseSession(TEEC_Session *session)
{
    int error = errno;
    struct traced_session *traced = find(session, true);
    int file = traced ? lock_file(traced) : -1;

    /* It closes under the lock, or two last sessions could each leave the ending to the other. */
    if (traced)
        save(traced, file, SONDE_OPTEE_FINISH);
    __real_TEEC_CloseSession(session);

    unlock_file(file);
    release(traced);
    errno = error;
}
