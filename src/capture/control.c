#include "capture/control.h"

#include "base/map.h"
#include "os/files.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#define BACKLOG 16
#define SUCCEEDED '+'
#define FAILED '-'

const char *const control_request_names[CONTROL_REQUESTS] = {"pause", "resume", "snapshot", "stop"};

/* Returns the address's length, or 0 if the folder is not there. */
static socklen_t address_of(const char *path, struct sockaddr_un *address)
{
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *directory = path_directory(real ? real : path);
    uint64_t name = map_key_of_text(0, path_base(real ? real : path));
    struct stat status;

    if (stat(directory, &status) != 0)
        return 0;

    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length =
        snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "sonde/%jx/%jx/%" PRIx64,
                 (uintmax_t)status.st_dev, (uintmax_t)status.st_ino, name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static bool is_trusted(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == geteuid() || peer.uid == 0);
}

int control_listen(const char *path, struct error *error)
{
    struct sockaddr_un address;
    socklen_t length = address_of(path, &address);
    int listener = length ? socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0) : -1;
    if (listener >= 0 && bind(listener, (struct sockaddr *)&address, length) == 0 &&
        listen(listener, BACKLOG) == 0)
        return listener;

    if (errno == EADDRINUSE) {
        error_set(error, ERROR_BUSY, "another recorder is writing %s", path);
        error_advise(error, "choose another file with -o, or run: sonde control %s stop", path);
    } else {
        error_set_system(error, "cannot listen for `sonde control`");
    }
    if (listener >= 0)
        close(listener);
    return -1;
}

int control_accept(int listener, enum control_request *request)
{
    static const struct timeval patience = {.tv_sec = 1};
    char word[16] = "";

    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0)
        return -1;
    if (!is_trusted(connection)) {
        close(connection);
        return -1;
    }

    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    recv(connection, word, sizeof(word) - 1, 0);
    for (*request = 0; *request < CONTROL_REQUESTS; ++*request) {
        if (strcmp(word, control_request_names[*request]) == 0)
            return connection;
    }
    control_answer(connection, false, "the recorder does not know that request");
    return -1;
}

void control_answer(int connection, bool succeeded, const char *text)
{
    AUTO_FREE char *answer = text_format("%c%s", succeeded ? SUCCEEDED : FAILED, text);

    send(connection, answer, strlen(answer), MSG_NOSIGNAL | MSG_DONTWAIT);
    close(connection);
}

static char *converse(int connection, const char *path, const char *word, struct error *error)
{
    char answer[PATH_MAX + 2] = "";

    if (send(connection, word, strlen(word), MSG_NOSIGNAL) < 0 ||
        recv(connection, answer, sizeof(answer) - 1, 0) <= 0) {
        error_set(error, ERROR_TARGET, "the recorder of %s gave no answer", path);
        error_advise(error, "it has just ended, or it belongs to another user");
        return NULL;
    }
    if (answer[0] == SUCCEEDED)
        return text_copy(answer + 1);

    error_set(error, ERROR_TARGET, "%s", answer + 1);
    return NULL;
}

char *control_ask(const char *path, enum control_request request, struct error *error)
{
    struct sockaddr_un address;
    socklen_t length = address_of(path, &address);
    AUTO_CLOSE int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    if (length && connection >= 0 && connect(connection, (struct sockaddr *)&address, length) == 0)
        return converse(connection, path, control_request_names[request], error);

    error_set(error, ERROR_NOT_FOUND, "no recorder is writing %s", path);
    error_advise(error, "name the file that `sonde record` was given with -o, while it runs");
    return NULL;
}
