#include "capture/openocd/openocd_server.h"

#include "os/files.h"
#include "os/text_file.h"
#include "os/time.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONGEST_LOG_TAIL (16 * KIBIBYTE)
#define LONGEST_COMPLAINTS 400
#define PATIENCE (3 * SECOND)

static _Noreturn void become_server(const char *program, char *const *words, int log, pid_t parent)
{
    sigset_t none;

    /* Ctrl-C must not reach it: it is needed to put the target back. */
    setsid();
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);

    if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent)
        execv(program, words);
    _exit(EXIT_FAILURE);
}

bool openocd_server_start(struct openocd_server *server, const text_list *words,
                          struct error *error)
{
    AUTO_FREE char *program = path_of_command(words->items[0]);
    if (!program || access(program, X_OK) != 0) {
        error_set(error, ERROR_NOT_FOUND, "OpenOCD is not installed: there is no program '%s'",
                  words->items[0]);
        return error_advise(error, "install it (apt install openocd), or name it with --openocd");
    }

    AUTO_FREE char **arguments = memory_zeroed(words->count + 1, sizeof(*arguments));
    memcpy(arguments, words->items, words->count * sizeof(*arguments));

    /* A pipe could fill, and stop it while nobody is reading. */
    pid_t parent = getpid();
    server->log = file_open_nameless(file_temporary_directory());
    pid_t pid = server->log < 0 ? -1 : fork();
    if (pid == 0)
        become_server(program, arguments, server->log, parent);
    if (pid < 0)
        error_set_system(error, "cannot start %s", program);

    server->pid = MAX(pid, 0);
    return pid > 0;
}

bool openocd_server_is_running(struct openocd_server *server)
{
    if (server->pid && waitpid(server->pid, NULL, WNOHANG) != 0)
        server->pid = 0;
    return server->pid;
}

char *openocd_server_complaints(struct openocd_server *server)
{
    struct stat status;
    if (server->log <= 0 || fstat(server->log, &status) != 0)
        return NULL;

    uint64_t end = (uint64_t)status.st_size;
    uint64_t start = MAX(server->log_read, end - MIN(end, LONGEST_LOG_TAIL));
    AUTO_FREE byte_buffer tail = {0};
    file_append_from(&tail, server->log, end - MIN(start, end), start);
    text_normalise(&tail);
    server->log_read = end;

    char *complaints = NULL;
    char *cursor = (char *)tail.items;
    const char *last_line = NULL;
    for (char *line; (line = text_next_line(&cursor));) {
        const char *label = strstr(line, "Error: ");
        const char *text = label ? label + strlen("Error: ") : "";
        if (*text &&
            (!complaints || (!strstr(complaints, text) && strlen(complaints) < LONGEST_COMPLAINTS)))
            text_append(&complaints, "; ", text);
        last_line = *line ? line : last_line;
    }

    /* Its last words are not always labelled. */
    if (!complaints && !openocd_server_is_running(server))
        complaints = text_copy(last_line);
    return complaints;
}

void openocd_server_stop(struct openocd_server *server)
{
    if (openocd_server_is_running(server))
        kill(server->pid, SIGTERM);
    for (uint64_t limit = time_now() + PATIENCE;
         openocd_server_is_running(server) && time_now() < limit;)
        usleep(2000);
    if (server->pid) {
        kill(server->pid, SIGKILL);
        waitpid(server->pid, NULL, 0);
    }
    if (server->log > 0)
        close(server->log);
    *server = (struct openocd_server){0};
}
