/* The packets of GDB's remote serial protocol, over a socket. See appendix E of GDB's manual. */
#ifndef CAPTURE_GDB_REMOTE_H
#define CAPTURE_GDB_REMOTE_H

#include "base/bytes.h"

/* All zero is one that is not connected. */
struct remote {
    int socket;
    const char *address;
    uint64_t patience; /* for each reply, in nanoseconds */
    bool skips_acknowledgements;
    bool owes_acknowledgement;
    bool is_closed; /* by the other side */

    byte_buffer input;
    byte_buffer output; /* the last packet, in case it is asked for again */
    byte_buffer reply;  /* expanded, with a NUL after its `count` bytes */
};

enum remote_scan {
    REMOTE_INCOMPLETE,
    REMOTE_PACKET,
    REMOTE_DAMAGED,
    REMOTE_REFUSAL, /* the other side asks for our last packet again */
};

/* Takes bytes up to the end of the next packet or refusal, and expands a packet into `reply`. */
enum remote_scan remote_scan(struct bytes *input, byte_buffer *reply);

/* HOST:PORT, :PORT or PORT; or a Unix socket's path, which may follow "unix:". */
bool remote_connect(struct remote *remote, struct error *error);

PRINTF_LIKE(3)
bool remote_send(struct remote *remote, struct error *error, const char *format, ...);

/* Asks a running target to stop. */
bool remote_interrupt(struct remote *remote, struct error *error);

/* Waits for the next packet. Returns its text, valid until the next call; or null. */
const char *remote_receive(struct remote *remote, struct error *error);

/* Whether a packet has begun to arrive, or the other side has gone. Does not wait. */
bool remote_has_news(struct remote *remote);

/* Closes it in a way that lets what was sent arrive. */
void remote_close(struct remote *remote);

/* A value of `size` bytes, at most 8, from their hexadecimal digits. False if they are not. */
bool remote_parse_value(const char *digits, size_t size, bool is_big_endian, uint64_t *value);

#endif
