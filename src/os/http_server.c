#include "os/http_server.h"

#include "base/bytes.h"
#include "os/sockets.h"

#include <dlfcn.h>
#include <microhttpd.h>
#include <stdio_ext.h>
#include <sys/random.h>
#include <unistd.h>

#define TOKEN_BYTES 16
#define MOST_CONNECTIONS 64U
#define IDLE_SECONDS 30U

/* It is loaded on first use, since its TLS library would slow the start of every command. */
#define LIBRARY_FILE "libmicrohttpd.so.12"
#define MHD(name) ((__typeof__(MHD_##name) *)dlsym(library, "MHD_" #name))

static void *library;

struct http_server {
    int listener; /* -1 once the daemon has it */
    struct MHD_Daemon *daemon;
    http_handler *handler;
    void *context;

    char *host;   /* 127.0.0.1:PORT */
    char *origin; /* http://127.0.0.1:PORT */
    char *prefix; /* /TOKEN/ */
    char *address;
};

struct http_server *http_server_open(uint16_t port, struct error *error)
{
    uint8_t random[TOKEN_BYTES];
    char token[2 * TOKEN_BYTES + 1];

    if (!library && !(library = dlopen(LIBRARY_FILE, RTLD_NOW))) {
        error_set(error, ERROR_SYSTEM, "cannot load the web server: %s", dlerror());
        error_advise(error, "install libmicrohttpd12 (Fedora and Arch: libmicrohttpd)");
        return NULL;
    }
    if (getrandom(random, sizeof(random), 0) != sizeof(random)) {
        error_set_system(error, "cannot make a random token");
        return NULL;
    }

    int listener = socket_listen_loopback(&port, error);
    if (listener < 0)
        return NULL;

    struct http_server *server = memory_new(struct http_server);
    bytes_to_hex(random, sizeof(random), token);
    server->listener = listener;
    server->host = text_format("127.0.0.1:%u", port);
    server->origin = text_format("http://%s", server->host);
    server->prefix = text_format("/%s/", token);
    server->address = text_format("%s%s", server->origin, server->prefix);
    return server;
}

const char *http_server_address(const struct http_server *server)
{
    return server->address;
}

const char *http_request_parameter(const struct http_request *request, const char *name)
{
    return MHD(lookup_connection_value)(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

static const char *header_of(struct MHD_Connection *connection, const char *name)
{
    return MHD(lookup_connection_value)(connection, MHD_HEADER_KIND, name);
}

static bool equals(const char *text, const char *wanted)
{
    return text && strcmp(text, wanted) == 0;
}

/* The time that this takes does not tell how much of the token was right. */
static bool has_token(const struct http_server *server, const char *path)
{
    size_t length = strlen(server->prefix);
    unsigned difference = 0;
    if (strlen(path) < length)
        return false;

    for (size_t i = 0; i < length; i++)
        difference |= (uint8_t)(path[i] ^ server->prefix[i]);
    return !difference;
}

/* A link on another site may open the page in a tab of its own, which that site cannot read. */
static bool is_from_another_site(const struct http_server *server,
                                 struct MHD_Connection *connection)
{
    const char *origin = header_of(connection, "Origin");
    const char *site = header_of(connection, "Sec-Fetch-Site");

    if (origin && !equals(origin, server->origin))
        return true;
    return site && !equals(site, "same-origin") && !equals(site, "none") &&
           !equals(header_of(connection, "Sec-Fetch-Dest"), "document");
}

static bool admit(const struct http_server *server, struct MHD_Connection *connection,
                  const char *path, struct error *error)
{
    /* Another site can make its own host name resolve to loopback, but cannot hide that name. */
    if (!equals(header_of(connection, "Host"), server->host))
        error_set(error, ERROR_PERMISSION, "this server answers only as %s", server->host);
    else if (is_from_another_site(server, connection))
        error_set(error, ERROR_PERMISSION, "this server does not answer other sites' pages");
    else if (!has_token(server, path))
        error_set(error, ERROR_PERMISSION, "the address lacks this server's token");
    else
        return true;

    return error_advise(error, "open the whole address that sonde printed when it started");
}

static unsigned status_of(const struct error *error)
{
    switch (error->code) {
    case ERROR_PERMISSION:
        return MHD_HTTP_FORBIDDEN;
    case ERROR_NOT_FOUND:
        return MHD_HTTP_NOT_FOUND;
    case ERROR_USAGE:
    case ERROR_UNSUPPORTED:
        return MHD_HTTP_BAD_REQUEST;
    case ERROR_MISMATCH:
    case ERROR_LIMIT:
        return MHD_HTTP_CONFLICT;
    default:
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

/* Takes over the body. */
static enum MHD_Result send_reply(struct MHD_Connection *connection, unsigned status,
                                  const char *content_type, char *body, size_t size)
{
    const char *const headers[][2] = {
        {"Content-Type", content_type},
        {"Cache-Control", "no-store"},
        {"Content-Security-Policy", "frame-ancestors 'none'"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Referrer-Policy", "no-referrer"},
        {"X-Content-Type-Options", "nosniff"},
    };

    struct MHD_Response *response =
        MHD(create_response_from_buffer)(size, body, MHD_RESPMEM_MUST_FREE);
    if (!response) {
        free(body);
        return MHD_NO;
    }

    for (size_t i = 0; i < COUNT_OF(headers); i++)
        MHD(add_response_header)(response, headers[i][0], headers[i][1]);

    enum MHD_Result result = MHD(queue_response)(connection, status, response);
    MHD(destroy_response)(response);
    return result;
}

static enum MHD_Result send_error(struct MHD_Connection *connection, const struct error *error)
{
    char *text = text_format("%s\n%s", error->cause, error->remedy);

    return send_reply(connection, status_of(error), "text/plain; charset=utf-8", text,
                      strlen(text));
}

static enum MHD_Result send_handled(const struct http_server *server, struct http_request *request)
{
    struct error error;
    char *body = NULL;
    size_t size = 0;

    FILE *reply = open_memstream(&body, &size);
    if (!reply)
        return MHD_NO;

    __fsetlocking(reply, FSETLOCKING_BYCALLER);
    bool ok = server->handler(server->context, request, reply, &error);
    if (fclose(reply) != 0 && ok)
        ok = error_set_system(&error, "cannot make the reply");
    if (ok)
        return send_reply(request->connection, MHD_HTTP_OK, request->content_type, body, size);

    free(body);
    return send_error(request->connection, &error);
}

/* The library calls this when the headers have come, and again when the whole request has. */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **is_admitted)
{
    const struct http_server *server = context;
    struct error error;
    (void)version;
    (void)upload;

    if (*is_admitted && *upload_size) {
        *upload_size = 0;
        return MHD_YES;
    }
    if (*is_admitted)
        return send_handled(server, &(struct http_request){.path = path + strlen(server->prefix),
                                                           .connection = connection});

    if (!admit(server, connection, path, &error))
        return send_error(connection, &error);
    if (!equals(method, MHD_HTTP_METHOD_GET) && !equals(method, MHD_HTTP_METHOD_HEAD)) {
        error_set(&error, ERROR_USAGE, "this server answers only GET");
        return send_error(connection, &error);
    }
    *is_admitted = connection;
    return MHD_YES;
}

bool http_server_start(struct http_server *server, http_handler *handler, void *context,
                       struct error *error)
{
    server->handler = handler;
    server->context = context;
    server->daemon = MHD(start_daemon)(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL, NULL,
        answer, server, MHD_OPTION_LISTEN_SOCKET, server->listener, MHD_OPTION_CONNECTION_LIMIT,
        MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (!server->daemon)
        return error_set_system(error, "cannot start the web server");

    server->listener = -1;
    return true;
}

void http_server_close(struct http_server *server)
{
    if (!server)
        return;

    if (server->daemon)
        MHD(stop_daemon)(server->daemon);
    if (server->listener >= 0)
        close(server->listener);
    free(server->host);
    free(server->origin);
    free(server->prefix);
    free(server->address);
    free(server);
}
