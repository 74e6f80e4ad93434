/* Stands in for http_server.c in a build without libmicrohttpd. */
#include "config.h"
#include "os/http_server.h"

static bool refuse(struct error *error)
{
    error_set(error, ERROR_NOT_BUILT, "this sonde was built without the web server");
    return error_advise(error, "leave out --serve, or install %s and build sonde again",
                        PACKAGES_LIBMICROHTTPD);
}

struct http_server *http_server_open(uint16_t port, struct error *error)
{
    (void)port;
    refuse(error);
    return NULL;
}

bool http_server_start(struct http_server *server, http_handler *handler, void *context,
                       struct error *error)
{
    (void)server;
    (void)handler;
    (void)context;
    return refuse(error);
}

const char *http_server_address(const struct http_server *server)
{
    (void)server;
    return "";
}

const char *http_request_parameter(const struct http_request *request, const char *name)
{
    (void)request;
    (void)name;
    return NULL;
}

void http_server_close(struct http_server *server)
{
    (void)server;
}
