#include "push/pyroscope.h"

#include <ctype.h>
#include <inttypes.h>
#include <unistd.h>
#include <unistr.h>

#define ENDPOINT "/ingest"
#define SERVICE_LABEL "service_name="
#define HOST_LABEL "host="
#define LONGEST_QUOTE 300

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define IN_LABEL_NAME LETTERS_AND_DIGITS "_."
#define IN_SERVICE_NAME IN_LABEL_NAME "-/"

#define SETTING(member) offsetof(struct pyroscope_settings, member)

const struct option_spec pyroscope_options[] = {
    {"label", 0, OPTION_LIST, SETTING(labels), "NAME=VALUE",
     "a label for the pushed profiles, such as service_name=shop; repeatable"},
    {"push-user", 0, OPTION_TEXT, SETTING(user), "NAME",
     "send " PYROSCOPE_TOKEN_VARIABLE " as this user's password, and not as a bearer token"},
    {"push-tenant", 0, OPTION_TEXT, SETTING(tenant), "ID",
     "the tenant, on a server that has several"},
    {"push-ca", 0, OPTION_TEXT, SETTING(authorities), "FILE",
     "trust these certificates, instead of the system's"},
    {0},
};

struct pyroscope {
    const struct pyroscope_settings *settings;
    char *url;
    char *token;
    char *tenant_header;
    struct http_client *client;
};

static bool has_control_character(const char *text)
{
    while (*text && !iscntrl((unsigned char)*text))
        text++;
    return *text;
}

/* The labels travel as NAME{a=1,b=2}, which has no way to quote a character. */
static bool check_label(const text_list *labels, char *const *label, struct error *error)
{
    size_t length = strspn(*label, IN_LABEL_NAME);
    const char *value = *label + length + 1;

    if (!length || (*label)[length] != '=' || !*value || isdigit((unsigned char)**label) ||
        text_after(*label, "__")) {
        error_set(error, ERROR_USAGE, "--label %s is not NAME=VALUE", *label);
        return error_advise(error,
                            "a name has letters, digits, _ and dots, and starts with neither "
                            "a digit nor __");
    }
    if (strpbrk(value, ",{}") || has_control_character(value) ||
        u8_check((const uint8_t *)value, strlen(value)))
        return error_set(error, ERROR_USAGE,
                         "--label %s: a value must be UTF-8 text with no comma or brace", *label);
    if (text_after(*label, SERVICE_LABEL) && value[strspn(value, IN_SERVICE_NAME)])
        return error_set(error, ERROR_USAGE,
                         "--label %s: a service's name may have only letters, digits and _ . - /",
                         *label);

    for (char *const *earlier = labels->items; earlier < label; earlier++) {
        if (strncmp(*earlier, *label, length + 1) == 0)
            return error_set(error, ERROR_USAGE, "--label %.*s is given twice", (int)length,
                             *label);
    }
    return true;
}

/* It is also wiped from the memory that /proc/PID/environ shows, which unsetenv() leaves alone. */
static char *take_token(void)
{
    const char *value = getenv(PYROSCOPE_TOKEN_VARIABLE);
    size_t length = value ? strlen(value) : 0;

    while (length && isspace((unsigned char)value[length - 1]))
        length--;
    char *token = length ? text_copy_bytes(value, length) : NULL;

    for (char **variable = environ; variable && *variable; variable++) {
        char *secret = (char *)text_after(*variable, PYROSCOPE_TOKEN_VARIABLE "=");
        if (secret)
            explicit_bzero(secret, strlen(secret));
    }
    unsetenv(PYROSCOPE_TOKEN_VARIABLE);
    return token;
}

static bool check_settings(const struct pyroscope *server, struct error *error)
{
    const struct pyroscope_settings *settings = server->settings;

    vector_each(label, &settings->labels) {
        if (!check_label(&settings->labels, label, error))
            return false;
    }
    if (server->token && has_control_character(server->token))
        return error_set(error, ERROR_USAGE, PYROSCOPE_TOKEN_VARIABLE " must be one line of text");
    if (settings->tenant && (!*settings->tenant || has_control_character(settings->tenant)))
        return error_set(error, ERROR_USAGE, "--push-tenant must be one line of text");
    if (settings->user && !server->token) {
        error_set(error, ERROR_USAGE, "--push-user needs a password in " PYROSCOPE_TOKEN_VARIABLE);
        return error_advise(error,
                            "sudo passes it on with --preserve-env=" PYROSCOPE_TOKEN_VARIABLE);
    }
    return true;
}

static char *url_of_endpoint(const char *url)
{
    size_t length = strlen(url);

    while (length && url[length - 1] == '/')
        length--;
    AUTO_FREE char *base = text_copy_bytes(url, length);
    const char *last = strrchr(base, '/');
    bool has_endpoint = last && last > base && last[-1] != '/' && strcmp(last, ENDPOINT) == 0;
    return text_format("%s%s", base, has_endpoint ? "" : ENDPOINT);
}

struct pyroscope *pyroscope_open(const struct pyroscope_settings *settings, struct error *error)
{
    struct pyroscope *server = memory_new(struct pyroscope);

    server->settings = settings;
    server->token = take_token();
    server->url = url_of_endpoint(settings->url);
    server->tenant_header =
        settings->tenant ? text_format("X-Scope-OrgID: %s", settings->tenant) : NULL;

    struct http_settings http = {server->url, server->token, settings->user, server->tenant_header,
                                 settings->authorities};
    if (check_settings(server, error) && (server->client = http_open(&http, error)))
        return server;

    pyroscope_close(server);
    return NULL;
}

static char *fit_name(const char *name)
{
    char *fitted = text_copy(*name ? name : "unknown");

    for (char *next = fitted; *(next += strspn(next, IN_SERVICE_NAME));)
        *next = '_';
    return fitted;
}

static char *name_series(const text_list *labels, const char *service, const char *host)
{
    AUTO_FREE char *others = NULL;

    vector_each(label, labels) {
        host = text_after(*label, HOST_LABEL) ? NULL : host;
        if (text_after(*label, SERVICE_LABEL))
            service = text_after(*label, SERVICE_LABEL);
        else
            text_append(&others, ",", *label);
    }
    if (host) {
        AUTO_FREE char *name = fit_name(host);
        AUTO_FREE char *label = text_format(HOST_LABEL "%s", name);
        text_append(&others, ",", label);
    }

    AUTO_FREE char *name = fit_name(service);
    return text_format("%s{%s}", name, others ? others : "");
}

char *pyroscope_query(const struct pyroscope *server, const char *service, const char *host,
                      struct time_span span)
{
    AUTO_FREE char *series = name_series(&server->settings->labels, service, host);
    AUTO_FREE byte_buffer encoded = {0};

    for (const char *next = series; *next; next++) {
        char escape[sizeof("%00")] = "%";
        bool is_plain = strchr(IN_LABEL_NAME "-", *next);

        bytes_to_hex((const uint8_t *)next, 1, escape + 1);
        buffer_put(&encoded, is_plain ? next : escape, is_plain ? 1 : strlen(escape));
    }
    vector_push(&encoded, '\0');

    return text_format("name=%s&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=sonde",
                       (char *)encoded.items, span.start / SECOND,
                       (span.start + span.duration + SECOND - 1) / SECOND);
}

static const char *remedy_for(long status)
{
    if (status == 401 || status == 403)
        return "check " PYROSCOPE_TOKEN_VARIABLE ", --push-user and --push-tenant";
    if (status == 404 || status == 405)
        return "check that the URL is the Pyroscope server's";
    return status / 100 == 3 ? "sonde follows no redirect, so give the URL that it leads to" : "";
}

enum push_outcome pyroscope_send(struct pyroscope *server, const char *query, struct bytes profile,
                                 const _Atomic uint64_t *deadline, struct error *error)
{
    struct http_reply reply;

    if (!http_post(server->client, query, profile, deadline, &reply, error)) {
        error_prefix(error, "cannot push to %s", server->url);
        return PUSH_FAILED;
    }
    if (reply.status / 100 == 2)
        return PUSH_ACCEPTED;

    int length = (int)MIN(strcspn(reply.text, "\r\n"), LONGEST_QUOTE);
    error_set(error, ERROR_TARGET, "%s answered with status %ld%s%.*s", server->url, reply.status,
              length ? ": " : "", length, reply.text);
    error_advise(error, "%s", remedy_for(reply.status));
    return reply.status == 400 || reply.status == 413 || reply.status == 422 ? PUSH_REFUSED
                                                                             : PUSH_FAILED;
}

void pyroscope_close(struct pyroscope *server)
{
    if (!server)
        return;

    http_close(server->client);
    free(server->url);
    free(server->token);
    free(server->tenant_header);
    free(server);
}
