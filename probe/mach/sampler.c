#include "message.h"

#include <sonde/mach.h>

/* From <mach/mach_port.defs> and <mach/mach4.defs>. */
#define REQUEST_DESTROY_PORT 3205
#define REQUEST_ENABLE 4000
#define REQUEST_DISABLE 4001
#define REQUEST_SAMPLES 4002

#define FLAVOUR_CLOCK 1

enum sample_word {
    SAMPLE_THREAD,
    SAMPLE_ADDRESS,
    SAMPLE_FLAVOUR,
    SAMPLE_WORDS,
};

#define WORDS_OF(array) (sizeof(array) / sizeof((array)[0]))
#define SMALL_MESSAGE 16
#define LONGEST_NOTE 48

static void lock(struct sonde_mach *sampler)
{
    while (__atomic_test_and_set(&sampler->is_locked, __ATOMIC_ACQUIRE))
        mach_simple_trap(TRAP_YIELD);
}

static enum sonde_mach_result unlock(struct sonde_mach *sampler, enum sonde_mach_result result)
{
    __atomic_clear(&sampler->is_locked, __ATOMIC_RELEASE);
    return result;
}

static void destroy_port(unsigned port)
{
    unsigned message[SMALL_MESSAGE];

    mach_address(message, RIGHT_MOVE_SEND, mach_simple_trap(TRAP_OWN_TASK), 0,
                 REQUEST_DESTROY_PORT);
    message[MESSAGE_BODY] = FIELD(TYPE_PORT_NAME, 32, 1);
    message[MESSAGE_BODY + 1] = port;
    mach_exchange(message, MESSAGE_SEND, MESSAGE_BODY + 2, 0, 0, 0);
}

/* Each request but the one to disable has one integer. */
static enum sonde_mach_result ask(struct sonde_mach *sampler, unsigned request, unsigned argument)
{
    sampler->message[MESSAGE_BODY] = INTEGER_FIELD;
    sampler->message[MESSAGE_BODY + 1] = argument;
    int code = mach_call(sampler->message, WORDS_OF(sampler->message), sampler->task,
                         sampler->reply_port, request, request == REQUEST_DISABLE ? 0 : 2);
    if (!code)
        return SONDE_MACH_OK;

    sampler->kernel_code = code;
    if (code == CODE_INVALID_ARGUMENT || code == CODE_INVALID_DESTINATION)
        return SONDE_MACH_NO_TASK;
    if (request == REQUEST_ENABLE && (code == CODE_FAILURE || code == CODE_UNKNOWN_REQUEST))
        return SONDE_MACH_NO_SAMPLING;
    return SONDE_MACH_KERNEL_ERROR;
}

static char *put_number(char *next, unsigned number, unsigned base, unsigned fewest_digits)
{
    if (number >= base || fewest_digits > 1)
        next = put_number(next, number / base, base, fewest_digits ? fewest_digits - 1 : 0);
    *next = "0123456789abcdef"[number % base];
    return next + 1;
}

/* A line of text, which ends in the number unless that is 0. Returns whether it was written. */
static int write_note(const struct sonde_mach *sampler, const char *text, unsigned number)
{
    char line[LONGEST_NOTE];
    char *next = line;

    while (*text)
        *next++ = *text++;
    if (number)
        next = put_number(next, number, 10, 1);
    *next++ = '\n';
    return sampler->write(sampler->context, line, (unsigned long)(next - line)) == 0;
}

/* A line is shorter than a sample, so the text can overwrite the message as it is read. */
static int write_samples(struct sonde_mach *sampler, const unsigned *samples, unsigned count)
{
    char *text = (char *)sampler->message;
    char *next = text;

    for (unsigned i = 0; i < count; i++) {
        next = put_number(next, samples[i * SAMPLE_WORDS + SAMPLE_ADDRESS], 16, 8);
        *next++ = '\n';
    }
    return !count || sampler->write(sampler->context, text, (unsigned long)(next - text)) == 0;
}

static enum sonde_mach_result drain(struct sonde_mach *sampler)
{
    enum sonde_mach_result result = ask(sampler, REQUEST_SAMPLES, sampler->sequence);
    if (result != SONDE_MACH_OK)
        return result;

    const unsigned *array = &sampler->message[REPLY_RESULTS + 2];
    unsigned taken = sampler->message[REPLY_RESULTS + 1] - sampler->sequence;
    unsigned count = (*array & TYPE_LONG_FORM ? array[2] : TYPE_COUNT(*array)) / SAMPLE_WORDS;
    sampler->sequence += taken;

    /* After an overrun the kernel says that it gives a full ring, but fills in one sample less. */
    if (taken > SONDE_MACH_RING || count > SONDE_MACH_RING)
        count = SONDE_MACH_RING - 1;
    if (count > taken)
        count = taken;

    int is_written = write_samples(sampler, array + (*array & TYPE_LONG_FORM ? 3 : 1), count);
    unsigned kept = is_written ? count : 0;
    sampler->samples += kept;
    sampler->lost += taken - kept;
    sampler->unreported += taken - kept;
    if (sampler->unreported && write_note(sampler, "# lost ", sampler->unreported))
        sampler->unreported = 0;
    return is_written && !sampler->unreported ? SONDE_MACH_OK : SONDE_MACH_WRITE_ERROR;
}

static void forget_reply_port(struct sonde_mach *sampler)
{
    destroy_port(sampler->reply_port);
    sampler->reply_port = 0;
}

enum sonde_mach_result sonde_mach_start(struct sonde_mach *sampler, unsigned task,
                                        sonde_mach_writer *write, void *context)
{
    lock(sampler);
    sampler->write = write;
    sampler->context = context;
    sampler->task = task;
    sampler->sequence = 0;
    if (!sampler->reply_port)
        sampler->reply_port = mach_simple_trap(TRAP_NEW_PORT);

    /* A sampler that was killed leaves its ring behind, with old samples in it. */
    ask(sampler, REQUEST_DISABLE, 0);
    enum sonde_mach_result result = ask(sampler, REQUEST_ENABLE, FLAVOUR_CLOCK);
    sampler->tick = result == SONDE_MACH_OK ? sampler->message[REPLY_RESULTS + 1] : 0;
    if (result == SONDE_MACH_OK && !write_note(sampler, "# sonde mach 1 tick ", sampler->tick)) {
        ask(sampler, REQUEST_DISABLE, 0);
        result = SONDE_MACH_WRITE_ERROR;
    }
    if (result != SONDE_MACH_OK)
        forget_reply_port(sampler);
    return unlock(sampler, result);
}

enum sonde_mach_result sonde_mach_poll(struct sonde_mach *sampler)
{
    lock(sampler);
    return unlock(sampler, sampler->reply_port ? drain(sampler) : SONDE_MACH_NOT_STARTED);
}

unsigned sonde_mach_period(const struct sonde_mach *sampler)
{
    return sampler->tick * (SONDE_MACH_RING / 4) / 1000;
}

enum sonde_mach_result sonde_mach_run(struct sonde_mach *sampler)
{
    enum sonde_mach_result result = SONDE_MACH_OK;
    unsigned alarm_port = mach_simple_trap(TRAP_NEW_PORT);

    /* A write that fails may succeed later, and then tells what was lost meanwhile. */
    lock(sampler);
    sampler->alarm_port = alarm_port;
    while (sampler->reply_port && (result == SONDE_MACH_OK || result == SONDE_MACH_WRITE_ERROR)) {
        unsigned message[SMALL_MESSAGE];
        unsigned period = sonde_mach_period(sampler);

        unlock(sampler, result);
        mach_exchange(message, MESSAGE_RECEIVE | MESSAGE_RECEIVE_TIMEOUT, 0, SMALL_MESSAGE,
                      alarm_port, period);
        lock(sampler);
        result = sampler->reply_port ? drain(sampler) : SONDE_MACH_OK;
    }

    sampler->alarm_port = 0;
    destroy_port(alarm_port);
    return unlock(sampler, result);
}

enum sonde_mach_result sonde_mach_stop(struct sonde_mach *sampler)
{
    lock(sampler);
    if (!sampler->reply_port)
        return unlock(sampler, SONDE_MACH_NOT_STARTED);

    /* Without its last line, the list reads as cut: which it is, if the last samples are gone. */
    enum sonde_mach_result result = drain(sampler);
    ask(sampler, REQUEST_DISABLE, 0);
    if (result == SONDE_MACH_OK && !write_note(sampler, "# end", 0))
        result = SONDE_MACH_WRITE_ERROR;
    forget_reply_port(sampler);

    if (sampler->alarm_port) {
        mach_address(sampler->message, RIGHT_MAKE_SEND, sampler->alarm_port, 0, 0);
        mach_exchange(sampler->message, MESSAGE_SEND | MESSAGE_SEND_TIMEOUT, MESSAGE_BODY, 0, 0, 0);
    }
    return unlock(sampler, result);
}

const char *sonde_mach_explain(enum sonde_mach_result result)
{
    switch (result) {
    case SONDE_MACH_OK:
        return "no error";
    case SONDE_MACH_NO_SAMPLING:
        return "this kernel was built without PC sampling, as multiprocessor ones are: boot one "
               "that has it, or sample from outside with `sonde record gdb`";
    case SONDE_MACH_NO_TASK:
        return "the port is not that of a living task: pass mach_task_self(), or pid2task()'s";
    case SONDE_MACH_WRITE_ERROR:
        return "the writer failed, so samples were lost: check where it writes to";
    case SONDE_MACH_NOT_STARTED:
        return "the sampler is not running: call sonde_mach_start() first";
    default:
        return "the kernel refused a request, as when someone else turns sampling off: see "
               "kernel_code";
    }
}
