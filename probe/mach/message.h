/*
 * Mach's traps and typed messages on i386, with no C library and no generated stubs. The numbers
 * are those of <mach/message.h> and <mach/syscall_sw.h>.
 */
#ifndef SONDE_MACH_MESSAGE_H
#define SONDE_MACH_MESSAGE_H

#ifndef __i386__
#error "the messages of 64-bit GNU Mach are laid out differently; only i386 is supported"
#endif

enum mach_trap {
    TRAP_MESSAGE = -25,
    TRAP_NEW_PORT = -26,
    TRAP_OWN_TASK = -28,
    TRAP_YIELD = -60,
};

/* A message is these words, and then fields: each a type word and its values. */
enum message_word {
    MESSAGE_BITS,
    MESSAGE_SIZE,
    MESSAGE_DESTINATION,
    MESSAGE_REPLY_PORT,
    MESSAGE_SEQUENCE,
    MESSAGE_ID,
    MESSAGE_BODY,
    REPLY_CODE = MESSAGE_BODY + 1, /* a reply's first field */
    REPLY_RESULTS,
};

#define MESSAGE_SEND 0x1
#define MESSAGE_RECEIVE 0x2
#define MESSAGE_SEND_TIMEOUT 0x10
#define MESSAGE_RECEIVE_TIMEOUT 0x100

#define RIGHT_MOVE_SEND 17
#define RIGHT_COPY_SEND 19
#define RIGHT_MAKE_SEND 20
#define RIGHT_MAKE_SEND_ONCE 21

#define TYPE_INTEGER 2
#define TYPE_PORT_NAME 15
#define TYPE_INLINE (1U << 28)
#define TYPE_LONG_FORM (1U << 29) /* two more words follow: the name and size, and the count */
#define TYPE_COUNT(type) ((type) >> 16 & 0xfff)
#define FIELD(name, bits, count) ((name) | (bits) << 8 | (count) << 16 | TYPE_INLINE)
#define INTEGER_FIELD FIELD(TYPE_INTEGER, 32, 1)

#define CODE_INVALID_ARGUMENT 4
#define CODE_FAILURE 5
#define CODE_BAD_REPLY (-301)
#define CODE_UNKNOWN_REQUEST (-303)
#define CODE_INVALID_DESTINATION 0x10000003
#define CODE_SEND_INTERRUPTED 0x10000007
#define CODE_RECEIVE_INTERRUPTED 0x10004005

#define REPLY_ID_STEP 100

/* The kernel takes a trap's arguments from the stack, above a return address. */
static inline int mach_trap(enum mach_trap trap, const unsigned arguments[7])
{
    int result = trap;

    __asm__ volatile("pushl 24(%1); pushl 20(%1); pushl 16(%1); pushl 12(%1)\n"
                     "pushl 8(%1); pushl 4(%1); pushl (%1); pushl $0\n"
                     "lcall $7, $0\n"
                     "addl $32, %%esp"
                     : "+a"(result)
                     : "S"(arguments)
                     : "ecx", "edx", "cc", "memory");
    return result;
}

static inline unsigned mach_simple_trap(enum mach_trap trap)
{
    static const unsigned none[7];
    return (unsigned)mach_trap(trap, none);
}

/* Sends `words` words, or receives up to `room`, or both. */
static inline int mach_exchange(unsigned *message, unsigned options, unsigned words, unsigned room,
                                unsigned port, unsigned milliseconds)
{
    const unsigned arguments[7] = {(unsigned)message, options, 4 * words, 4 * room, port,
                                   milliseconds,      0};
    return mach_trap(TRAP_MESSAGE, arguments);
}

static inline void mach_address(unsigned *message, unsigned bits, unsigned destination,
                                unsigned reply_port, unsigned id)
{
    message[MESSAGE_BITS] = bits;
    message[MESSAGE_DESTINATION] = destination;
    message[MESSAGE_REPLY_PORT] = reply_port;
    message[MESSAGE_ID] = id;
}

/* Makes a request whose `body_words` are in place, and leaves the reply there. Returns its code. */
static inline int mach_call(unsigned *message, unsigned room, unsigned destination,
                            unsigned reply_port, unsigned id, unsigned body_words)
{
    int code;

    do {
        mach_address(message, RIGHT_COPY_SEND | RIGHT_MAKE_SEND_ONCE << 8, destination, reply_port,
                     id);
        code = mach_exchange(message, MESSAGE_SEND | MESSAGE_RECEIVE, MESSAGE_BODY + body_words,
                             room, reply_port, 0);
    } while (code == CODE_SEND_INTERRUPTED);
    while (code == CODE_RECEIVE_INTERRUPTED)
        code = mach_exchange(message, MESSAGE_RECEIVE, 0, room, reply_port, 0);

    if (code)
        return code;
    return message[MESSAGE_ID] == id + REPLY_ID_STEP ? (int)message[REPLY_CODE] : CODE_BAD_REPLY;
}

#endif
