/*
 * A web server on loopback, for the one person who was given its address. The address holds a
 * random token. A request without the token, for another host name, or from another site's page is
 * refused before the handler sees it.
 */
#ifndef OS_HTTP_SERVER_H
#define OS_HTTP_SERVER_H

#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

struct http_request {
    const char *path;         /* what follows the server's address: empty for the address itself */
    const char *content_type; /* of the reply, for the handler to set */
    struct MHD_Connection *connection;
};

/*
 * Writes the reply to a GET. Each connection has a thread, so calls may overlap. On failure the
 * reply is the cause and the remedy as plain text, with a status that follows the error's code.
 */
typedef bool http_handler(void *context, struct http_request *request, FILE *reply,
                          struct error *error);

/* Takes the port, or any free one for 0. Requests wait until http_server_start(). */
struct http_server *http_server_open(uint16_t port, struct error *error);

bool http_server_start(struct http_server *server, http_handler *handler, void *context,
                       struct error *error);

/* As in "http://127.0.0.1:8080/TOKEN/". */
const char *http_server_address(const struct http_server *server);

/* The decoded value of a parameter of the query; or null. */
const char *http_request_parameter(const struct http_request *request, const char *name);

/* Waits for the handlers that are running. It may be null. */
void http_server_close(struct http_server *server);

#endif
