#include "os/sockets.h"

#include "base/memory.h"
#include "os/files.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#define CONNECT_MILLISECONDS 5000

/* Returns -1 with errno set. */
static int connect_to(const struct sockaddr *address, socklen_t size)
{
    int descriptor = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -1;

    int failure = connect(descriptor, address, size) == 0 ? 0 : errno;
    if (failure == EINPROGRESS) {
        failure = ETIMEDOUT;
        if (poll(&(struct pollfd){descriptor, POLLOUT, 0}, 1, CONNECT_MILLISECONDS) > 0)
            getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof(failure)});
    }
    if (failure) {
        close(descriptor);
        errno = failure;
        return -1;
    }

    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return descriptor;
}

static char *host_of(const char *address, const char *colon)
{
    size_t length = colon ? (size_t)(colon - address) : 0;

    if (length > 2 && address[0] == '[' && address[length - 1] == ']')
        return text_copy_bytes(address + 1, length - 2);
    return length ? text_copy_bytes(address, length) : text_copy("127.0.0.1");
}

int socket_connect_tcp(const char *address, struct error *error)
{
    const char *colon = strrchr(address, ':');
    const char *port = colon ? colon + 1 : address;
    char *rest;
    unsigned long number = strtoul(port, &rest, 10);
    if (*rest || !number || number > UINT16_MAX) {
        error_set(error, ERROR_USAGE, "'%s' does not end in a port from 1 to 65535", address);
        return -1;
    }

    AUTO_FREE char *host = host_of(address, colon);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    int descriptor = -1;

    int failure = getaddrinfo(host, port, &hints, &found);
    if (failure)
        error_set(error, ERROR_NOT_FOUND, "cannot find %s: %s", host, gai_strerror(failure));
    for (const struct addrinfo *each = found; each && descriptor < 0; each = each->ai_next) {
        if ((descriptor = connect_to(each->ai_addr, each->ai_addrlen)) < 0)
            error_set_system(error, "cannot connect to %s:%s", host, port);
    }

    if (found)
        freeaddrinfo(found);
    return descriptor;
}

int socket_connect_unix(const char *path, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int descriptor = -1;

    errno = ENAMETOOLONG;
    if (strlen(path) < sizeof(address.sun_path)) {
        memcpy(address.sun_path, path, strlen(path));
        descriptor = connect_to((struct sockaddr *)&address, sizeof(address));
    }
    if (descriptor < 0)
        error_set_system(error, "cannot connect to %s", path);
    return descriptor;
}

/* A port of 0 is replaced by a free one. Returns false with errno set. */
static bool bind_loopback(int descriptor, uint16_t *port)
{
    struct sockaddr_in address = {AF_INET, htons(*port), {htonl(INADDR_LOOPBACK)}};

    if (bind(descriptor, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        getsockname(descriptor, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) != 0)
        return false;

    *port = ntohs(address.sin_port);
    return true;
}

int socket_listen_loopback(uint16_t *port, struct error *error)
{
    int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (descriptor < 0 ||
        setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        !bind_loopback(descriptor, port) || listen(descriptor, SOMAXCONN) != 0) {
        error_set_system(error, "cannot listen on port %u", *port);
        error_advise(error, "name another port, or leave it out to get a free one");
        file_close_variable(&descriptor);
        return -1;
    }
    return descriptor;
}

unsigned socket_free_port(struct error *error)
{
    AUTO_CLOSE int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    uint16_t port = 0;

    if (descriptor < 0 || !bind_loopback(descriptor, &port))
        error_set_system(error, "cannot find a free port");
    return port;
}
