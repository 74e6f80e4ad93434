/* Stands in for http.c in a build without libcurl. */
#include "config.h"
#include "push/http.h"

struct http_client *http_open(const struct http_settings *settings, struct error *error)
{
    (void)settings;
    error_set(error, ERROR_NOT_BUILT, "this sonde was built without libcurl, so it cannot push");
    if (IS_STATIC)
        error_advise(error, "a static sonde cannot load it; build one from source, with %s",
                     PACKAGES_LIBCURL);
    else
        error_advise(error, "install %s, and build sonde again", PACKAGES_LIBCURL);
    return NULL;
}

bool http_post(struct http_client *client, const char *query, struct bytes body,
               const _Atomic uint64_t *deadline, struct http_reply *reply, struct error *error)
{
    (void)client, (void)query, (void)body, (void)deadline, (void)reply;
    return error_set(error, ERROR_NOT_BUILT, "this sonde was built without libcurl");
}

void http_close(struct http_client *client)
{
    (void)client;
}
