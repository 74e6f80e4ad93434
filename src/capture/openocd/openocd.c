#include "capture/openocd/openocd.h"

#include "os/sockets.h"
#include "os/time.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define END_OF_MESSAGE '\x1a'
#define NOTICE_PREFIX "type target_"
#define TRACE_PREFIX "type target_trace data "
#define READ_SIZE (64 * KIBIBYTE)
#define LONGEST_MESSAGE (16 * MEBIBYTE)
#define ANSWER_PATIENCE (20 * SECOND)
#define GLANCE_TIME (100 * MILLISECOND)
#define TELNET_COMMAND 0xff
#define START_PATIENCE (30 * SECOND)

char *openocd_quote(const char *text)
{
    byte_buffer word = {0};

    vector_push(&word, '"');
    for (const unsigned char *next = (const unsigned char *)text; *next; next++) {
        char octal[8];
        if (isalnum(*next) || strchr("/._-", *next))
            vector_push(&word, *next);
        else
            buffer_put(&word, octal, (size_t)snprintf(octal, sizeof(octal), "\\%03o", *next));
    }
    buffer_put(&word, "\"", sizeof("\""));
    return (char *)word.items;
}

/* OpenOCD's answers often give no reason, where its log does. */
static bool fail(struct openocd *openocd, const char *what, struct error *error)
{
    AUTO_FREE char *complaints = openocd_server_complaints(&openocd->server);

    return error_set(error, ERROR_TARGET, "%s%s%s", what, *what && complaints ? ": " : "",
                     complaints ? complaints
                     : *what    ? ""
                                : "OpenOCD gave no reason; see its log");
}

static bool lose(struct openocd *openocd, const char *how, struct error *error)
{
    openocd->is_gone = true;
    return fail(openocd, how, error);
}

static unsigned hex_value(char digit)
{
    return (unsigned)(isdigit((unsigned char)digit) ? digit - '0' : (digit | 0x20) - 'a' + 10);
}

static void take_trace(struct openocd *openocd, const char *hex)
{
    for (; isxdigit((unsigned char)hex[0]) && isxdigit((unsigned char)hex[1]); hex += 2) {
        vector_push(openocd->trace, (uint8_t)(hex_value(hex[0]) << 4 | hex_value(hex[1])));
        openocd->trace_total++;
    }
}

static void take_messages(struct openocd *openocd)
{
    byte_buffer *received = &openocd->received;
    char *start = (char *)received->items;
    char *end = start + received->count;

    for (char *stop; (stop = memchr(start, END_OF_MESSAGE, (size_t)(end - start)));
         start = stop + 1) {
        *stop = '\0';
        if (openocd->trace && text_after(start, TRACE_PREFIX))
            take_trace(openocd, start + strlen(TRACE_PREFIX));
        else if (!text_after(start, NOTICE_PREFIX))
            text_replace(&openocd->answer, text_copy(start));
    }
    vector_drop_leading(received, received->count - (size_t)(end - start));
}

bool openocd_listen(struct openocd *openocd, uint64_t time, struct error *error)
{
    struct timespec timeout = {(time_t)(time / SECOND), (long)(time % SECOND)};
    byte_buffer *received = &openocd->received;

    if (openocd->is_gone)
        return error_set(error, ERROR_TARGET, "OpenOCD has gone");
    if (ppoll(&(struct pollfd){openocd->socket, POLLIN, 0}, 1, &timeout, NULL) <= 0)
        return true;

    vector_reserve(received, READ_SIZE);
    ssize_t size = read(openocd->socket, received->items + received->count, READ_SIZE);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return true;
    if (size <= 0)
        return lose(openocd, "OpenOCD closed the connection", error);

    received->count += (size_t)size;
    take_messages(openocd);
    return received->count < LONGEST_MESSAGE || lose(openocd, "that is not OpenOCD", error);
}

/* Until the first answer, there is nothing on the chip to put back, so no reason to hold on. */
static bool check_stranger(struct openocd *openocd, struct error *error)
{
    int first = openocd->received.count ? openocd->received.items[0] : 0;
    sigset_t pending;

    if (first == '+' || first == '$')
        return lose(openocd, "that is a GDB port, and connecting may have halted the core", error);
    if (first == TELNET_COMMAND)
        return lose(openocd, "that is a telnet port", error);

    sigpending(&pending);
    return !(sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM)) ||
           lose(openocd, "interrupted while waiting for OpenOCD to answer", error);
}

static bool exchange(struct openocd *openocd, const char *request, struct error *error)
{
    size_t size = strlen(request);
    uint64_t limit = time_now() + openocd->patience;

    text_replace(&openocd->answer, NULL);
    if (openocd->is_gone || send(openocd->socket, request, size, MSG_NOSIGNAL) != (ssize_t)size)
        return lose(openocd, "OpenOCD closed the connection", error);

    for (uint64_t now; !openocd->answer;) {
        if ((now = time_now()) >= limit)
            return lose(openocd, "OpenOCD stopped answering", error);
        if ((openocd->is_stranger && !check_stranger(openocd, error)) ||
            !openocd_listen(openocd, MIN(limit - now, GLANCE_TIME), error))
            return false;
    }
    openocd->is_stranger = false;
    return true;
}

bool openocd_run(struct openocd *openocd, struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *script = text_format_list(format, arguments);
    va_end(arguments);

    /* The port does not say whether a script failed, so the script has to. */
    AUTO_FREE char *request = text_format(
        "format {%%d %%s} [catch {%s} sonde_result] $sonde_result%c", script, END_OF_MESSAGE);
    if (!exchange(openocd, request, error))
        return false;

    char *text;
    long code = strtol(openocd->answer, &text, 10);
    if (text == openocd->answer || *text != ' ')
        return lose(openocd, "that is not OpenOCD's Tcl port", error);

    size_t length = strlen(++text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    text_replace(&openocd->answer, text_copy_bytes(text, length));
    return !code || fail(openocd, openocd->answer, error);
}

bool openocd_number(const struct openocd *openocd, uint64_t *number, struct error *error)
{
    const char *blank = strrchr(openocd->answer, ' ');

    return units_parse_count(blank ? blank + 1 : openocd->answer, number, error) ||
           error_set(error, ERROR_TARGET, "OpenOCD answered '%s' where a number was expected",
                     openocd->answer);
}

static void add_command(text_list *words, char *command)
{
    vector_push(words, text_copy("-c"));
    vector_push(words, command);
}

/* Both lists point into the argument vector, so their addresses tell the order they came in. */
static void add_configuration(text_list *words, const struct openocd_settings *settings)
{
    const text_list *scripts = &settings->scripts;
    const text_list *commands = &settings->commands;

    for (size_t script = 0, command = 0; script < scripts->count || command < commands->count;) {
        if (script == scripts->count ||
            (command < commands->count &&
             (uintptr_t)commands->items[command] < (uintptr_t)scripts->items[script])) {
            add_command(words, text_copy(commands->items[command++]));
            continue;
        }

        /* Not -f, which pastes the name into a script between braces. */
        AUTO_FREE char *name = openocd_quote(scripts->items[script++]);
        add_command(words, text_format("source [find %s]", name));
    }
}

static bool explain_start(struct error *error)
{
    static const char *const signs_of_no_probe[] = {
        "unable to find a matching", "open failed", "no device found", "unable to open",
        "No J-Link device",          "not found",   "LIBUSB_ERROR",
    };

    if (strstr(error->cause, "Can't find"))
        return error_advise(error, "-f takes a path, or a name in OpenOCD's scripts folder, as in "
                                   "board/stm32f4discovery.cfg");
    for (size_t i = 0; i < COUNT_OF(signs_of_no_probe); i++) {
        if (strstr(error->cause, signs_of_no_probe[i])) {
            error_prefix(error, "no debug probe was found");
            return error_advise(
                error, "plug it in, and check that the script is for that debug probe, "
                       "that nothing else has it open, and that udev gives you access to it");
        }
    }
    return error_advise(error, "check the scripts, the board's power and the debug wires; for "
                               "details, run OpenOCD by itself with the same scripts");
}

/* Its port opens before it looks for the debug probe, so only an answer shows that it is up. */
static bool await_server(struct openocd *openocd, const char *port, const char *token,
                         struct error *error)
{
    uint64_t limit = time_now() + START_PATIENCE;

    while (openocd_server_is_running(&openocd->server) && time_now() < limit &&
           (openocd->socket = socket_connect_tcp(port, error)) < 0)
        usleep(10000);

    /* Someone else's could have taken the port first. */
    if (openocd->socket >= 0 && openocd_run(openocd, error, "set sonde_token") &&
        strcmp(openocd->answer, token) == 0)
        return true;

    openocd->is_gone = true;
    for (limit = time_now() + SECOND;
         openocd_server_is_running(&openocd->server) && time_now() < limit;)
        usleep(10000);
    openocd->server.log_read = 0;
    fail(openocd, "OpenOCD did not start", error);
    return explain_start(error);
}

static bool start_server(struct openocd *openocd, const struct openocd_settings *settings,
                         struct error *error)
{
    unsigned number = socket_free_port(error);
    if (!number)
        return false;

    AUTO_FREE char *port = text_format("%u", number);
    AUTO_FREE char *token = text_format("%d-%" PRIu64, getpid(), time_now());
    text_list words = {0};

    /* Before the scripts in case they run `init`, and after them in case they name ports. */
    AUTO_FREE char *ports =
        text_format("bindto 127.0.0.1; gdb_port disabled; telnet_port disabled; tcl_port %s", port);
    vector_push(&words, text_copy(settings->program ? settings->program : "openocd"));
    add_command(&words, text_format("set sonde_token %s; %s", token, ports));
    add_configuration(&words, settings);
    add_command(&words, text_format("catch {%s}; %s", ports,
                                    settings->last_script ? settings->last_script : ""));

    bool ok = openocd_server_start(&openocd->server, &words, error) &&
              await_server(openocd, port, token, error);
    text_list_free(&words);
    return ok;
}

bool openocd_open(struct openocd *openocd, const struct openocd_settings *settings,
                  byte_buffer *trace, struct error *error)
{
    *openocd = (struct openocd){.socket = -1, .trace = trace, .patience = ANSWER_PATIENCE};
    if (!settings->connect)
        return start_server(openocd, settings, error);

    openocd->is_stranger = true;
    openocd->socket = socket_connect_tcp(settings->connect, error);
    return (openocd->socket >= 0 && openocd_run(openocd, error, "version")) ||
           error_advise(error, "--connect takes a running OpenOCD's Tcl port, usually 6666; -f "
                               "starts one instead");
}

void openocd_close(struct openocd *openocd)
{
    if (openocd->socket > 0)
        close(openocd->socket);
    openocd_server_stop(&openocd->server);
    vector_free(&openocd->received);
    free(openocd->answer);
    *openocd = (struct openocd){.socket = -1, .is_gone = true};
}
