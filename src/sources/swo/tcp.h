/* TCP connections, to an address as users write it: PORT, :PORT, HOST:PORT or [IPV6]:PORT. */
#ifndef SOURCES_SWO_TCP_H
#define SOURCES_SWO_TCP_H

#include "base/error.h"

/* With no host it is this machine's loopback. Returns a descriptor that does not block, or -1. */
int tcp_connect(const char *address, struct error *error);

/* A loopback port that nothing listens on just now; or 0. */
unsigned tcp_free_port(struct error *error);

#endif
