/*
 * How `sonde control` reaches the recorder of a file: an abstract Unix socket, named after the
 * file's folder and name, so that nothing is left behind. Only the same user, or root, is heard.
 */
#ifndef CAPTURE_CONTROL_H
#define CAPTURE_CONTROL_H

#include "base/error.h"

enum control_request {
    CONTROL_PAUSE,
    CONTROL_RESUME,
    CONTROL_SNAPSHOT,
    CONTROL_STOP,
    CONTROL_REQUESTS,
};

extern const char *const control_request_names[CONTROL_REQUESTS];

/* Returns the socket to poll; or -1, as when another recorder is writing that file. */
int control_listen(const char *path, struct error *error);

/* Returns a connection to answer, or -1 if there is no sound request after all. */
int control_accept(int listener, enum control_request *request);

/* Closes the connection. `text` is the result, which may be empty, or else the cause. */
void control_answer(int connection, bool succeeded, const char *text);

/* Waits until it is done. Returns the result, for the caller to free, or null. */
char *control_ask(const char *path, enum control_request request, struct error *error);

#endif
