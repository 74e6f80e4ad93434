#include "push/http.h"

#include "config.h"
#include "os/time.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <unistd.h>

#define LIBRARY_NAME "libcurl.so.4"
#define CONNECT_SECONDS 10L

/* So much of a token is enough to tell that a reply repeats it. */
#define TELLING_LENGTH 8

struct curl_functions {
    __typeof__(curl_global_init) *global_init;
    __typeof__(curl_easy_init) *easy_init;
    __typeof__(curl_easy_setopt) *easy_setopt;
    __typeof__(curl_easy_perform) *easy_perform;
    __typeof__(curl_easy_getinfo) *easy_getinfo;
    __typeof__(curl_easy_strerror) *easy_strerror;
    __typeof__(curl_easy_cleanup) *easy_cleanup;
    __typeof__(curl_slist_append) *slist_append;
    __typeof__(curl_slist_free_all) *slist_free_all;
    __typeof__(curl_url) *url;
    __typeof__(curl_url_set) *url_set;
    __typeof__(curl_url_get) *url_get;
    __typeof__(curl_url_cleanup) *url_cleanup;
    __typeof__(curl_free) *free;
};

struct http_client {
    struct curl_functions curl;
    struct http_settings settings;
    CURL *handle;
    struct curl_slist *headers;
    bool is_loopback;
    char failure[CURL_ERROR_SIZE];
};

#define LOAD(name) (*(void **)&curl->name = dlsym(library, "curl_" #name))

/* It is never unloaded. */
static bool load_library(struct curl_functions *curl, struct error *error)
{
    void *library = dlopen(LIBRARY_NAME, RTLD_LAZY);

    if (library && LOAD(global_init) && LOAD(easy_init) && LOAD(easy_setopt) &&
        LOAD(easy_perform) && LOAD(easy_getinfo) && LOAD(easy_strerror) && LOAD(easy_cleanup) &&
        LOAD(slist_append) && LOAD(slist_free_all) && LOAD(url) && LOAD(url_set) && LOAD(url_get) &&
        LOAD(url_cleanup) && LOAD(free))
        return curl->global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ||
               error_set(error, ERROR_SYSTEM, "libcurl cannot start");

    error_set(error, ERROR_NOT_FOUND, "pushing needs libcurl 7.62 or later: %s", dlerror());
    return error_advise(error,
                        "install libcurl4 (Debian, Ubuntu), libcurl (Fedora) or curl (Arch)");
}

/* For the caller to free; null if the URL has no such part. */
static char *part_of_url(const struct curl_functions *curl, CURLU *url, CURLUPart which)
{
    char *part = NULL;

    curl->url_get(url, which, &part, 0);
    char *copy = text_copy(part);
    curl->free(part);
    return copy;
}

static bool is_loopback(const char *host)
{
    struct in_addr address;

    return strcmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
           (inet_pton(AF_INET, host, &address) == 1 &&
            ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

/* No message repeats the URL, which may hold a password. */
static bool check_url(struct http_client *client, struct error *error)
{
    const struct curl_functions *curl = &client->curl;
    CURLU *url = curl->url();
    bool is_valid = curl->url_set(url, CURLUPART_URL, client->settings.url, 0) == CURLUE_OK;
    AUTO_FREE char *scheme = part_of_url(curl, url, CURLUPART_SCHEME);
    AUTO_FREE char *host = part_of_url(curl, url, CURLUPART_HOST);
    AUTO_FREE char *user = part_of_url(curl, url, CURLUPART_USER);
    AUTO_FREE char *password = part_of_url(curl, url, CURLUPART_PASSWORD);
    curl->url_cleanup(url);

    bool is_plain = scheme && strcmp(scheme, "http") == 0;
    if (!is_valid || !host || !scheme || !(is_plain || strcmp(scheme, "https") == 0) ||
        strpbrk(client->settings.url, "?#")) {
        error_set(error, ERROR_USAGE, "the server's URL must be http or https, and have no query");
        return error_advise(error, "give it as in http://localhost:4040, and labels with --label");
    }
    if (user || password) {
        error_set(error, ERROR_USAGE,
                  "a password in the URL can be seen by every user of this machine");
        return error_advise(error,
                            "put it in SONDE_PUSH_TOKEN, and give the name with --push-user");
    }

    client->is_loopback = is_loopback(host);
    if (is_plain && client->settings.token && !client->is_loopback) {
        error_set(error, ERROR_USAGE, "over http, the token would cross the network unencrypted");
        return error_advise(error, "use https, or unset SONDE_PUSH_TOKEN");
    }
    return true;
}

static size_t take_reply(char *data, size_t size, size_t count, void *context)
{
    struct http_reply *reply = context;
    size_t length = strlen(reply->text);
    size_t taken = MIN(size * count, sizeof(reply->text) - 1 - length);

    memcpy(reply->text + length, data, taken);
    reply->text[length + taken] = '\0';
    return size * count;
}

static int is_too_late(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return time_now() >= *(const _Atomic uint64_t *)context;
}

#define SET(option, value) client->curl.easy_setopt(client->handle, option, value)

static void set_credentials(struct http_client *client)
{
    const struct http_settings *settings = &client->settings;

    if (settings->user) {
        SET(CURLOPT_HTTPAUTH, CURLAUTH_BASIC);
        SET(CURLOPT_USERNAME, settings->user);
        SET(CURLOPT_PASSWORD, settings->token);
    } else if (settings->token) {
        SET(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        SET(CURLOPT_XOAUTH2_BEARER, settings->token);
    }
    if (settings->authorities) {
        SET(CURLOPT_CAINFO, settings->authorities);
        SET(CURLOPT_CAPATH, NULL);
    }
}

static void set_options(struct http_client *client)
{
    const char *headers[] = {"Content-Type: application/octet-stream",
                             "Expect:", client->settings.header};

    for (size_t i = 0; i < COUNT_OF(headers) && headers[i]; i++)
        client->headers = client->curl.slist_append(client->headers, headers[i]);
    SET(CURLOPT_HTTPHEADER, client->headers);
    SET(CURLOPT_USERAGENT, "sonde/" SONDE_VERSION);
    SET(CURLOPT_NOSIGNAL, 1L);
    SET(CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    SET(CURLOPT_ERRORBUFFER, client->failure);
    SET(CURLOPT_WRITEFUNCTION, take_reply);
    SET(CURLOPT_XFERINFOFUNCTION, is_too_late);
    SET(CURLOPT_NOPROGRESS, 0L);

    /* A proxy from the environment would take it off this machine. */
    if (client->is_loopback)
        SET(CURLOPT_PROXY, "");

#if LIBCURL_VERSION_NUM >= 0x075700 /* otherwise giving up waits for the name server */
    SET(CURLOPT_QUICK_EXIT, 1L);
#endif
    set_credentials(client);
}

struct http_client *http_open(const struct http_settings *settings, struct error *error)
{
    struct http_client *client = memory_new(struct http_client);

    client->settings = *settings;
    bool ok = load_library(&client->curl, error) && check_url(client, error);
    if (ok && settings->authorities && access(settings->authorities, R_OK) != 0)
        ok = error_set_system(error, "cannot read %s", settings->authorities);
    if (ok && !(client->handle = client->curl.easy_init()))
        ok = error_set(error, ERROR_SYSTEM, "libcurl cannot start");
    if (!ok) {
        free(client);
        return NULL;
    }

    set_options(client);
    return client;
}

/* Some proxies quote the request that they refuse. A password is sent encoded, after "Basic". */
static bool may_hold_credentials(const struct http_client *client, const char *text)
{
    const char *token = client->settings.token;

    return token && (memmem(text, strlen(text), token, strnlen(token, TELLING_LENGTH)) ||
                     strcasestr(text, "Basic") || strcasestr(text, "Bearer"));
}

bool http_post(struct http_client *client, const char *query, struct bytes body,
               const _Atomic uint64_t *deadline, struct http_reply *reply, struct error *error)
{
    AUTO_FREE char *url = text_format("%s?%s", client->settings.url, query);

    *reply = (struct http_reply){0};
    client->failure[0] = '\0';
    SET(CURLOPT_URL, url);
    SET(CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)bytes_left(&body));
    SET(CURLOPT_POSTFIELDS, body.next);
    SET(CURLOPT_WRITEDATA, reply);
    SET(CURLOPT_XFERINFODATA, deadline);

    CURLcode code = client->curl.easy_perform(client->handle);
    client->curl.easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &reply->status);
    if (may_hold_credentials(client, reply->text))
        reply->text[0] = '\0';
    if (code == CURLE_OK)
        return true;

    bool is_told = *client->failure && !may_hold_credentials(client, client->failure);
    error_set(error, ERROR_TARGET, "%s",
              code == CURLE_ABORTED_BY_CALLBACK ? "it did not answer in time"
              : is_told                         ? client->failure
                                                : client->curl.easy_strerror(code));
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        error_advise(error,
                     "if its certificate is from your own authority, give that with --push-ca");
    return false;
}

void http_close(struct http_client *client)
{
    if (!client)
        return;

    client->curl.easy_cleanup(client->handle);
    client->curl.slist_free_all(client->headers);
    free(client);
}
