/*
 * A boot task for GNU Mach that profiles itself, and writes the list to the console:
 *
 *     task HOST-PORT DEVICE-PORT SAMPLES [negligent]
 *
 * It works until the list has that many samples; 0 works for ever, unsampled. A negligent task does
 * not poll, so the kernel's ring overruns. With no C library, it makes its own requests.
 */
#include "mach/message.h"

#include <sonde/mach.h>

#define KEPT __attribute__((noinline))

#define TRAP_YIELD_AT_PRIORITY (-59)
#define TRAP_ALLOCATE (-65)
#define TRAP_DEALLOCATE (-66)
#define REQUEST_SET_STATE 2018
#define REQUEST_CREATE_THREAD 2061
#define REQUEST_RESUME_THREAD 2063
#define REQUEST_REBOOT 2635
#define REQUEST_OPEN 2800
#define REQUEST_WRITE 2803
#define REQUEST_SAMPLES 4002

#define TYPE_CHARACTER 8
#define TYPE_STRING 12
#define NAME_WORDS 32
#define LONGEST_WRITE 128
#define STATE_WORDS 17
#define STATE_PC 12
#define STATE_STACK 15

#define ROOM 64
#define PAGE_SIZE 4096
#define PAGES 64

static struct sonde_mach sampler;
static unsigned own_task;
static unsigned reply_port;
static unsigned console;
static volatile int has_run;

static unsigned parse_number(const char *text)
{
    unsigned number = 0;

    for (; *text; text++)
        number = number * 10 + (unsigned)(*text - '0');
    return number;
}

static unsigned open_console(unsigned devices)
{
    static unsigned message[ROOM] = {
        [MESSAGE_BODY] = INTEGER_FIELD,
        3, /* to read and write */
        TYPE_INLINE | TYPE_LONG_FORM,
        TYPE_STRING | 32 * NAME_WORDS << 16,
        1,
    };

    __builtin_memcpy(&message[MESSAGE_BODY + 5], "console", sizeof("console"));
    mach_call(message, ROOM, devices, reply_port, REQUEST_OPEN, 5 + NAME_WORDS);
    return message[REPLY_RESULTS + 1];
}

/* Two threads call it, though never at once, so it has a reply port of its own. */
static int write_console(void *context, const char *text, unsigned long size)
{
    static unsigned port;
    (void)context;

    port = port ? port : mach_simple_trap(TRAP_NEW_PORT);
    while (size) {
        unsigned count = size < LONGEST_WRITE ? size : LONGEST_WRITE;
        unsigned message[ROOM];
        unsigned *body = &message[MESSAGE_BODY];

        body[0] = body[2] = INTEGER_FIELD;
        body[1] = body[3] = 0;
        body[4] = FIELD(TYPE_CHARACTER, 8, count);
        for (unsigned i = 0; i < count; i++)
            ((char *)&body[5])[i] = text[i];
        if (mach_call(message, ROOM, console, port, REQUEST_WRITE, 5 + (count + 3) / 4) != 0)
            return -1;

        text += message[REPLY_RESULTS + 1];
        size -= message[REPLY_RESULTS + 1];
    }
    return 0;
}

static void say(const char *text)
{
    unsigned long size = 0;

    while (text[size])
        size++;
    write_console(0, text, size);
    write_console(0, "\n", 1);
}

static void sleep_for(unsigned milliseconds)
{
    unsigned message[ROOM];
    mach_exchange(message, MESSAGE_RECEIVE | MESSAGE_RECEIVE_TIMEOUT, 0, ROOM,
                  mach_simple_trap(TRAP_NEW_PORT), milliseconds);
}

static void keep_polling(void)
{
    has_run = sonde_mach_run(&sampler) == SONDE_MACH_OK;
    for (;;)
        sleep_for(1000);
}

static void start_thread(void (*function)(void))
{
    static unsigned stack[PAGE_SIZE];
    static unsigned message[ROOM];
    unsigned *state = &message[MESSAGE_BODY + 3];

    mach_call(message, ROOM, own_task, reply_port, REQUEST_CREATE_THREAD, 0);
    unsigned thread = message[REPLY_RESULTS + 1];

    message[MESSAGE_BODY] = INTEGER_FIELD;
    message[MESSAGE_BODY + 1] = 1; /* the general registers */
    message[MESSAGE_BODY + 2] = FIELD(TYPE_INTEGER, 32, STATE_WORDS);
    state[0] = 0;
    state[STATE_PC] = (unsigned)function;
    state[STATE_STACK] = (unsigned)&stack[PAGE_SIZE - 1];
    mach_call(message, ROOM, thread, reply_port, REQUEST_SET_STATE, 3 + STATE_WORDS);
    mach_call(message, ROOM, thread, reply_port, REQUEST_RESUME_THREAD, 0);
}

/* The kernel's share: it has to find, clear and map each page. */
KEPT void touch_pages(void)
{
    volatile char *pages = 0;

    mach_trap(TRAP_ALLOCATE,
              (unsigned[7]){own_task, (unsigned)&pages, PAGES * PAGE_SIZE, 1, 0, 0, 0});
    for (int i = 0; pages && i < PAGES; i++)
        pages[i * PAGE_SIZE] = 1;
    mach_trap(TRAP_DEALLOCATE,
              (unsigned[7]){own_task, (unsigned)pages, PAGES * PAGE_SIZE, 0, 0, 0, 0});
}

/* The scheduler runs with interrupts off. */
KEPT void yield_often(void)
{
    for (int i = 0; i < 1000; i++)
        mach_simple_trap(TRAP_YIELD_AT_PRIORITY);
}

KEPT void compute(void)
{
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

/* How many samples the kernel has taken. Asking does not empty its ring. */
static unsigned count_samples(void)
{
    static unsigned message[ROOM + 3 * SONDE_MACH_RING];
    static unsigned count;

    message[MESSAGE_BODY] = INTEGER_FIELD;
    message[MESSAGE_BODY + 1] = count;
    if (!mach_call(message, sizeof(message) / 4, own_task, reply_port, REQUEST_SAMPLES, 2))
        count = message[REPLY_RESULTS + 1];
    return count;
}

KEPT void work(unsigned samples)
{
    while (!samples || count_samples() < samples) {
        touch_pages();
        yield_often();
        compute();
    }
}

static void profile(unsigned samples, int is_negligent)
{
    enum sonde_mach_result result = sonde_mach_start(&sampler, own_task, write_console, 0);

    if (result == SONDE_MACH_OK) {
        if (!is_negligent)
            start_thread(keep_polling);
        work(samples);
        result = sonde_mach_stop(&sampler);
    }
    while (result == SONDE_MACH_OK && !is_negligent && !has_run)
        sleep_for(10);
    say(sonde_mach_explain(result));
}

/* The kernel starts it with the count of arguments, and then those, on the stack. */
__asm__(".globl _start\n_start: xorl %ebp, %ebp; pushl %esp; call begin");

void begin(char **stack)
{
    char **arguments = stack + 1;
    unsigned message[ROOM];

    own_task = mach_simple_trap(TRAP_OWN_TASK);
    reply_port = mach_simple_trap(TRAP_NEW_PORT);
    console = open_console(parse_number(arguments[2]));
    say("working");
    if (!parse_number(arguments[3]))
        work(0);
    profile(parse_number(arguments[3]), arguments[4] != 0);

    sleep_for(500); /* for the console to empty */
    message[MESSAGE_BODY] = INTEGER_FIELD;
    message[MESSAGE_BODY + 1] = 0;
    mach_call(message, ROOM, parse_number(arguments[1]), reply_port, REQUEST_REBOOT, 2);
}
