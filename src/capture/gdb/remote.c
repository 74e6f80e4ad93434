#include "capture/gdb/remote.h"

#include "base/units.h"
#include "os/sockets.h"
#include "os/time.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define INTERRUPT "\x03"
#define ESCAPE '}'
#define ESCAPED_BIT 0x20
#define REPEAT '*'
#define REPEAT_BIAS 29

#define READ_SIZE 16384
#define LARGEST_PACKET (256 * KIBIBYTE)
#define LONGEST_REQUEST 512
#define CLOSING_TIME (200 * MILLISECOND)

bool remote_parse_value(const char *digits, size_t size, bool is_big_endian, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < 2 * size; i++) {
        int digit = tolower((unsigned char)digits[i]);
        if (!isxdigit(digit))
            return false;
        *value = *value << 4 | (uint64_t)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    if (!is_big_endian && size)
        *value = __builtin_bswap64(*value) >> (64 - 8 * size);
    return true;
}

static void expand(struct bytes body, byte_buffer *reply)
{
    reply->count = 0;
    while (bytes_left(&body)) {
        uint8_t byte = *body.next++;
        int count = 1;
        if (byte == ESCAPE) {
            byte = (uint8_t)bytes_fixed(&body, 1) ^ ESCAPED_BIT;
        } else if (byte == REPEAT && reply->count) {
            byte = *vector_last(reply);
            count = (int)bytes_fixed(&body, 1) - REPEAT_BIAS;
        }
        for (; count > 0; count--)
            vector_push(reply, byte);
    }
    vector_push(reply, '\0');
    reply->count--;
}

enum remote_scan remote_scan(struct bytes *input, byte_buffer *reply)
{
    while (bytes_left(input) && *input->next != '$') {
        if (*input->next++ == '-')
            return REMOTE_REFUSAL;
    }

    const uint8_t *end = memchr(input->next, '#', bytes_left(input));
    if (!end || input->end - end < 3)
        return REMOTE_INCOMPLETE;

    struct bytes body = {input->next + 1, end, false};
    uint64_t stated;
    uint8_t sum = 0;
    for (const uint8_t *byte = body.next; byte < end; byte++)
        sum += *byte;
    input->next = end + 3;
    if (!remote_parse_value((const char *)end + 1, 1, false, &stated) || stated != sum)
        return REMOTE_DAMAGED;

    expand(body, reply);
    return REMOTE_PACKET;
}

bool remote_connect(struct remote *remote, struct error *error)
{
    const char *address = remote->address;
    bool is_port = !address[strspn(address, "0123456789")];
    const char *path = text_after(address, "unix:");
    const char *host = text_after(address, "tcp:");

    if (!path && (strchr(address, '/') || (!is_port && !strchr(address, ':'))))
        path = address;
    int descriptor =
        path ? socket_connect_unix(path, error) : socket_connect_tcp(host ? host : address, error);
    if (descriptor >= 0) {
        struct timeval limit = {(time_t)(remote->patience / SECOND),
                                (long)(remote->patience % SECOND / MICROSECOND)};
        fcntl(descriptor, F_SETFL, 0);
        setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
    }
    remote->socket = MAX(descriptor, 0);
    remote->owes_acknowledgement = true;
    return descriptor >= 0 ||
           error_advise(error, "start the stub first: QEMU's with `-gdb tcp:localhost:1234`; "
                               "OpenOCD's is at localhost:3333");
}

static bool note_closed(struct remote *remote, struct error *error)
{
    remote->is_closed = true;
    error_set(error, ERROR_TARGET, "%s closed the connection", remote->address);
    return error_advise(error, "check that it is a GDB stub, and that no debugger is attached");
}

static bool transmit(struct remote *remote, const void *data, size_t size, struct error *error)
{
    if (send(remote->socket, data, size, MSG_NOSIGNAL) == (ssize_t)size)
        return true;
    if (errno == EPIPE || errno == ECONNRESET)
        return note_closed(remote, error);
    return error_set_system(error, "cannot write to %s", remote->address);
}

/* An acknowledgement rides with the next packet, which saves the stub a wakeup. */
bool remote_send(struct remote *remote, struct error *error, const char *format, ...)
{
    char body[LONGEST_REQUEST];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(body, sizeof(body), format, arguments);
    va_end(arguments);

    char digits[3];
    uint8_t sum = 0;
    for (const char *next = body; *next; next++)
        sum += (uint8_t)*next;
    bytes_to_hex(&sum, 1, digits);

    size_t skipped = !remote->owes_acknowledgement;
    remote->owes_acknowledgement = false;
    remote->output.count = 0;
    buffer_put(&remote->output, "+$", 2);
    buffer_put(&remote->output, body, strlen(body));
    buffer_put(&remote->output, "#", 1);
    buffer_put(&remote->output, digits, 2);
    return transmit(remote, remote->output.items + skipped, remote->output.count - skipped, error);
}

bool remote_interrupt(struct remote *remote, struct error *error)
{
    return transmit(remote, INTERRUPT, 1, error);
}

/* Returns false if nothing came by the deadline. */
static bool fill(struct remote *remote, uint64_t deadline)
{
    uint64_t now = time_now();
    int milliseconds = deadline > now ? (int)MIN((deadline - now) / MILLISECOND + 1, INT32_MAX) : 0;
    if (milliseconds && !remote->is_closed &&
        poll(&(struct pollfd){remote->socket, POLLIN, 0}, 1, milliseconds) <= 0)
        return false;

    vector_reserve(&remote->input, READ_SIZE);
    ssize_t size =
        recv(remote->socket, remote->input.items + remote->input.count, READ_SIZE, MSG_DONTWAIT);
    remote->input.count += (size_t)MAX(size, 0);
    remote->is_closed |= size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);

    /* A stub without TCP_NODELAY holds its reply until its own "+" is acknowledged. */
    setsockopt(remote->socket, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    return size > 0;
}

static enum remote_scan take_packet(struct remote *remote)
{
    struct bytes rest = buffer_bytes(&remote->input);
    enum remote_scan scan = remote_scan(&rest, &remote->reply);

    vector_drop_leading(&remote->input, remote->input.count - bytes_left(&rest));
    return scan;
}

/* The stub may be waiting for one, before a packet that we did not ask for. */
static bool acknowledge(struct remote *remote, struct error *error)
{
    bool is_owed = remote->owes_acknowledgement;

    remote->owes_acknowledgement = false;
    return !is_owed || remote->is_closed || transmit(remote, "+", 1, error);
}

const char *remote_receive(struct remote *remote, struct error *error)
{
    uint64_t deadline = time_now() + remote->patience;

    for (bool ok = acknowledge(remote, error); ok;) {
        enum remote_scan scan = take_packet(remote);
        if (scan == REMOTE_PACKET) {
            remote->owes_acknowledgement = !remote->skips_acknowledgements;
            return (const char *)remote->reply.items;
        }

        if (time_now() > deadline || remote->input.count > LARGEST_PACKET ||
            (scan == REMOTE_INCOMPLETE && !fill(remote, deadline))) {
            error_set(error, ERROR_TARGET, "%s gave no answer in %s", remote->address,
                      units_time((double)remote->patience).text);
            error_advise(error, "check that it is a GDB stub, and that no debugger is attached");
            ok = remote->is_closed && note_closed(remote, error);
        } else if (scan == REMOTE_DAMAGED) {
            ok = transmit(remote, "-", 1, error);
        } else if (scan == REMOTE_REFUSAL && remote->output.count) {
            ok = transmit(remote, remote->output.items + 1, remote->output.count - 1, error);
        }
    }
    return NULL;
}

bool remote_has_news(struct remote *remote)
{
    fill(remote, 0);
    return remote->is_closed ||
           (remote->input.count && memchr(remote->input.items, '$', remote->input.count));
}

void remote_close(struct remote *remote)
{
    /* Closing with input unread resets the connection, which may discard what we sent last. */
    if (remote->socket) {
        uint64_t deadline = time_now() + CLOSING_TIME;
        shutdown(remote->socket, SHUT_WR);
        while (time_now() < deadline && fill(remote, deadline))
            remote->input.count = 0;
        close(remote->socket);
    }

    remote->socket = 0;
    vector_free(&remote->input);
    vector_free(&remote->output);
    vector_free(&remote->reply);
}
