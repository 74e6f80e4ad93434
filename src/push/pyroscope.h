/*
 * Pyroscope's endpoint /ingest. The request and the meaning of the replies follow its source:
 * pkg/ingester/pyroscope/ingest_handler.go, and the package labelset for the names of series.
 */
#ifndef PUSH_PYROSCOPE_H
#define PUSH_PYROSCOPE_H

#include "base/options.h"
#include "model/time_span.h"
#include "push/http.h"

#define PYROSCOPE_TOKEN_VARIABLE "SONDE_PUSH_TOKEN"

/* The time that one request may take. */
#define PYROSCOPE_PATIENCE (60 * SECOND)

struct pyroscope_settings {
    const char *url;
    text_list labels;
    const char *user;
    const char *tenant;
    const char *authorities;
};

/* For all of those but the URL. */
extern const struct option_spec pyroscope_options[];

enum push_outcome {
    PUSH_ACCEPTED,
    PUSH_REFUSED, /* this profile was; another may not be */
    PUSH_FAILED,  /* as any would have */
    PUSH_SKIPPED, /* no request was made, and nothing is wrong */
};

struct pyroscope;

/* Takes the token out of the environment. It makes no request. The settings must outlive it. */
struct pyroscope *pyroscope_open(const struct pyroscope_settings *settings, struct error *error);

/*
 * The query that goes with a profile, for the caller to free. The service and the host are used
 * where no label gives them. The host may be null.
 */
char *pyroscope_query(const struct pyroscope *server, const char *service, const char *host,
                      struct time_span span);

/* The profile is pprof. Unless it is accepted, the error says why. See http_post() for the rest. */
enum push_outcome pyroscope_send(struct pyroscope *server, const char *query, struct bytes profile,
                                 const _Atomic uint64_t *deadline, struct error *error);

void pyroscope_close(struct pyroscope *server);

#endif
