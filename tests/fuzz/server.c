/* Requests to a real `view --serve` on loopback. "@" stands for its host, and "$" for its token. */
#include "fuzz.h"
#include "os/files.h"
#include "os/sockets.h"
#include "views/html/served_page.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#define CALLS 10000

static struct page page;
static struct served_page served;
static struct http_server *server;

static bool write_selection(void *context, const struct page_selection *selection, FILE *file,
                            struct error *error)
{
    (void)context;
    (void)error;
    assert(!selection->time.end || selection->time.start < selection->time.end);
    return fputs(selection->phase ? selection->phase : "", file) >= 0;
}

static void start_server(void)
{
    struct catalog *catalog = catalog_create();
    uint32_t function = catalog_add_function(catalog, &(struct function){.name = "work"});
    uint32_t threads[] = {catalog_add_thread(catalog, &(struct thread){.tid = 1}),
                          catalog_add_thread(catalog, &(struct thread){.tid = 2})};
    struct error error;

    page_start(&page, catalog);
    page.timeline.store = span_store_open(&error);
    for (uint64_t i = 1; i <= CALLS; i++)
        timeline_add_span(&page.timeline, &(struct span){.thread = threads[i % 7 == 0],
                                                         .function = function,
                                                         .start = i * i,
                                                         .end = i * i + i});
    assert(page.timeline.store && span_store_finish(page.timeline.store, &error));

    served = (struct served_page){
        &page, "page", write_selection, NULL, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
    server = http_server_open(0, &error);
    assert(server && http_server_start(server, served_page_answer, &served, &error));
}

void fuzz_server(struct bytes input)
{
    if (!server)
        start_server();

    const char *address = http_server_address(server) + strlen("http://");
    const char *token = strchr(address, '/') + 1;
    AUTO_FREE char *host = text_copy_bytes(address, strcspn(address, "/"));
    AUTO_FREE byte_buffer request = {0};
    for (const uint8_t *next = input.next; next < input.end; next++) {
        if (*next == '@')
            buffer_put(&request, host, strlen(host));
        else if (*next == '$')
            buffer_put(&request, token, strcspn(token, "/"));
        else
            buffer_put(&request, next, 1);
    }

    /* A reset on closing leaves no connection waiting, so the ports do not run out. */
    AUTO_CLOSE int connection = socket_connect_tcp(host, IGNORED_ERROR);
    assert(connection >= 0 && fcntl(connection, F_SETFL, 0) == 0);
    setsockopt(connection, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    send(connection, request.items, request.count, MSG_NOSIGNAL);
    shutdown(connection, SHUT_WR);

    char reply[4096];
    bool has_token = memchr(input.next, '$', bytes_left(&input));
    for (ssize_t size; (size = read(connection, reply, sizeof(reply))) > 0;)
        assert(has_token || !memmem(reply, (size_t)size, "200 OK", strlen("200 OK")));
}
