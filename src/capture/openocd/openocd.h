/* A conversation with OpenOCD over its Tcl port, which carries the trace as well. */
#ifndef CAPTURE_OPENOCD_OPENOCD_H
#define CAPTURE_OPENOCD_OPENOCD_H

#include "base/bytes.h"
#include "base/error.h"
#include "base/units.h"
#include "capture/openocd/openocd_server.h"

/* How it is reached. */
struct openocd_settings {
    text_list scripts;
    text_list commands;
    const char *program;     /* or null */
    const char *connect;     /* if not null, one that is running there is joined */
    const char *last_script; /* Tcl that runs before `init`, and never fails; or null */
};

struct openocd {
    struct openocd_server server; /* unless it was joined */
    int socket;
    bool is_gone;
    bool is_stranger;  /* it was joined, and has not answered yet */
    uint64_t patience; /* for each answer */

    byte_buffer *trace; /* where the pin's bytes are appended; null to drop them */
    uint64_t trace_total;
    char *answer; /* to the last command */
    byte_buffer received;
};

/* Starts one or joins one. Close it whether or not this succeeds. */
bool openocd_open(struct openocd *openocd, const struct openocd_settings *settings,
                  byte_buffer *trace, struct error *error);

/* Runs a script. Any text in it that is not sonde's own must come from openocd_quote(). */
PRINTF_LIKE(3)
bool openocd_run(struct openocd *openocd, struct error *error, const char *format, ...);

/* The last number in the answer, which is how most commands end theirs. */
bool openocd_number(const struct openocd *openocd, uint64_t *number, struct error *error);

/* Takes in trace, waiting this long at most for some. */
bool openocd_listen(struct openocd *openocd, uint64_t time, struct error *error);

/* A text as one Tcl word that means nothing but itself, for the caller to free. */
char *openocd_quote(const char *text);

void openocd_close(struct openocd *openocd);

#endif
