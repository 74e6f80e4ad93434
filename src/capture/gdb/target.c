#include "capture/gdb/target.h"

#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>

/* GDB's own numbers. A stub reports one of these for a stop that was asked of it. */
#define SIGNAL_INTERRUPT 2
#define SIGNAL_TRAP 5
#define SIGNAL_STOP 17

#define DOCUMENT_PIECE 0x7f0
#define LARGEST_DOCUMENT (4 * MEBIBYTE)
#define MOST_THREADS_LISTED 4096
#define MOST_UNASKED 10000

static bool has_number(const char *reply, const char *letters)
{
    return *reply && strchr(letters, *reply) && isxdigit((unsigned char)reply[1]) &&
           isxdigit((unsigned char)reply[2]);
}

/* Takes in a packet that tells of a stop, an exit or console output. False for any other. */
static bool take_news(struct target *target, const char *reply)
{
    uint64_t signal;

    if (has_number(reply, "ST") && remote_parse_value(reply + 1, 1, false, &signal)) {
        bool is_ours = signal == SIGNAL_INTERRUPT || signal == SIGNAL_TRAP || signal == SIGNAL_STOP;
        target->signal = is_ours ? 0 : (unsigned)signal;
        target->may_be_stopped = true;
    }
    target->has_exited = target->has_exited || has_number(reply, "WX");
    return has_number(reply, "STWXO");
}

/* The next packet that is a stop or an exit, if `wants_stop`; otherwise the next that is no news.
 */
static const char *await(struct target *target, bool wants_stop, struct error *error)
{
    for (int i = 0; i < MOST_UNASKED; i++) {
        const char *reply = remote_receive(&target->remote, error);
        bool is_news = reply && take_news(target, reply);
        if (target->has_exited) {
            error_set(error, ERROR_TARGET, "the target at %s has exited", target->remote.address);
            return NULL;
        }
        if (!reply || (wants_stop ? is_news && *reply != 'O' : !is_news))
            return reply;
    }
    error_set(error, ERROR_TARGET, "%s sends data, but does not answer sonde's requests",
              target->remote.address);
    return NULL;
}

/* Returns the reply, or null. */
#define ASK(target, error, ...) \
    (remote_send(&(target)->remote, error, __VA_ARGS__) ? await(target, false, error) : NULL)

static bool refuse(struct error *error)
{
    *error = (struct error){0};
    return false;
}

static char *fetch_document(void *context, const char *name)
{
    struct target *target = context;
    byte_buffer text = {0};

    for (bool has_more = !strpbrk(name, "$#}*"); has_more && text.count < LARGEST_DOCUMENT;) {
        const char *reply = ASK(target, IGNORED_ERROR, "qXfer:features:read:%s:%zx,%x", name,
                                text.count, DOCUMENT_PIECE);
        if (!reply || (*reply != 'm' && *reply != 'l'))
            break;

        buffer_put(&text, reply + 1, target->remote.reply.count - 1);
        has_more = *reply == 'm' && reply[1];
    }
    vector_push(&text, '\0');
    return (char *)text.items;
}

bool target_greet(struct target *target, struct error *error)
{
    /* Stubs stop their target when a debugger connects. gdbserver describes x86 only if told. */
    target->may_be_stopped = true;
    const char *reply = ASK(target, error, "qSupported:xmlRegisters=i386");
    if (!reply)
        return false;

    target->has_description = strstr(reply, "qXfer:features:read+");
    if (strstr(reply, "QStartNoAckMode+")) {
        if (!(reply = ASK(target, error, "QStartNoAckMode")))
            return false;
        target->remote.skips_acknowledgements = strcmp(reply, "OK") == 0;
    }
    if (!remote_send(&target->remote, error, "?") || !await(target, true, error) ||
        !(reply = ASK(target, error, "qqemu.sstepbits")))
        return false;

    target->signal = 0;
    target->is_qemu = text_after(reply, "ENABLE=");
    target->description = (struct description){.fetch = fetch_document, .context = target};
    if (target->has_description)
        description_read(&target->description);
    return target_list_threads(target, error);
}

bool target_has_news(struct target *target)
{
    while (!target->may_be_stopped && !target_is_gone(target) && remote_has_news(&target->remote)) {
        const char *reply = remote_receive(&target->remote, IGNORED_ERROR);
        if (!reply)
            break;
        take_news(target, reply);
    }
    return target->may_be_stopped || target_is_gone(target);
}

bool target_said_farewell(struct target *target)
{
    /* A send can fail while the news of the exit is still unread. */
    if (!target->has_exited)
        await(target, true, IGNORED_ERROR);
    return target->has_exited;
}

bool target_stop(struct target *target, struct error *error)
{
    if (target->may_be_stopped)
        return true;

    target->may_be_stopped = true;
    return remote_interrupt(&target->remote, error) && await(target, true, error);
}

bool target_resume(struct target *target, struct error *error)
{
    unsigned signal = target->signal;

    target->may_be_stopped = false;
    target->signal = 0;
    return signal ? remote_send(&target->remote, error, "C%02x", signal)
                  : remote_send(&target->remote, error, "c");
}

bool target_list_threads(struct target *target, struct error *error)
{
    const char *reply = ASK(target, error, "qfThreadInfo");

    text_list_free(&target->threads);
    for (; reply && *reply == 'm' && target->threads.count < MOST_THREADS_LISTED;
         reply = ASK(target, error, "qsThreadInfo")) {
        do {
            size_t length = strspn(++reply, "0123456789abcdefABCDEFp.");
            vector_push(&target->threads, text_copy_bytes(reply, length));
            reply += length;
        } while (*reply == ',');
    }
    if (!target->threads.count)
        vector_push(&target->threads, text_copy(""));
    return reply;
}

bool target_select(struct target *target, const char *thread, struct error *error)
{
    const char *reply = target->threads.count > 1 ? ASK(target, error, "Hg%s", thread) : "OK";
    if (reply && *reply == 'E')
        return refuse(error);

    reply = reply ? ASK(target, error, "g") : NULL;
    text_replace(&target->registers, text_copy(reply));
    return reply && (strlen(reply) > strlen("E00") || refuse(error));
}

bool target_read_register(struct target *target, const struct target_register *which,
                          uint64_t *value, struct error *error)
{
    const char *digits = strlen(target->registers) >= 2 * (which->offset + which->size)
                             ? target->registers + 2 * which->offset
                             : ASK(target, error, "p%" PRIx32, which->number);

    return digits &&
           (remote_parse_value(digits, which->size, target->is_big_endian, value) || refuse(error));
}

const char *target_read_memory(struct target *target, uint64_t address, size_t size,
                               struct error *error)
{
    const char *reply = ASK(target, error, "m%" PRIx64 ",%zx", address, size);

    return reply && (strlen(reply) == 2 * size || refuse(error)) ? reply : NULL;
}

/* Not by detaching, after which OpenOCD leaves its target halted. */
void target_release(struct target *target)
{
    if (target->remote.socket && target_has_news(target) && !target_is_gone(target))
        target_resume(target, IGNORED_ERROR);
    remote_close(&target->remote);
    vector_free(&target->description.registers);
    text_list_free(&target->threads);
    text_replace(&target->registers, NULL);
}
