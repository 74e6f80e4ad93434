/*
 * HTTP and HTTPS requests, through libcurl. That needs some thirty other libraries, which would
 * slow the start of every command, so it is loaded only when a client is made.
 */
#ifndef PUSH_HTTP_H
#define PUSH_HTTP_H

#include "base/bytes.h"

#include <stdatomic.h>

/* The texts may be null, and must outlive the client. */
struct http_settings {
    const char *url;   /* with no query */
    const char *token; /* a bearer token; or with a user, a password */
    const char *user;
    const char *header;      /* one more, as in "Name: value" */
    const char *authorities; /* a file of certificates to trust, instead of the system's */
};

struct http_reply {
    long status;
    char text[1024]; /* the start of its body; empty if that has any of the credentials in it */
};

struct http_client;

/* Fails with ERROR_USAGE if the URL is unfit, or if the token would cross a network in the clear.
 */
struct http_client *http_open(const struct http_settings *settings, struct error *error);

/*
 * Succeeds if the server answered, with whatever status. It gives up at the deadline, which is by
 * time_now(), and which another thread may bring forward. Redirects are not followed.
 */
bool http_post(struct http_client *client, const char *query, struct bytes body,
               const _Atomic uint64_t *deadline, struct http_reply *reply, struct error *error);

void http_close(struct http_client *client);

#endif
