/* Connections. Each function returns a descriptor that does not block, or -1. */
#ifndef OS_SOCKETS_H
#define OS_SOCKETS_H

#include "base/error.h"

#include <stdint.h>

/* PORT, :PORT, HOST:PORT or [IPV6]:PORT. With no host it is this machine's loopback. */
int socket_connect_tcp(const char *address, struct error *error);
int socket_connect_unix(const char *path, struct error *error);

/* Listens on a port of 127.0.0.1. If the port is 0, it is replaced by a free one. */
int socket_listen_loopback(uint16_t *port, struct error *error);

/* A loopback port that nothing listens on just now; or 0. */
unsigned socket_free_port(struct error *error);

#endif
