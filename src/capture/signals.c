#include "capture/signals.h"

#include "base/memory.h"
#include "os/time.h"

#include <sys/signalfd.h>
#include <unistd.h>

/* timeout(1) signals its child and then the whole group. That is one interrupt, not two. */
#define ECHO_TIME (100 * MILLISECOND)

bool signals_start(struct signals *signals, struct error *error)
{
    /* Blocking the last two turns them into errors from write(). */
    static const int numbers[] = {SIGCHLD, SIGUSR1, SIGUSR2, SIGINT,
                                  SIGTERM, SIGQUIT, SIGPIPE, SIGXFSZ};
    struct sigaction hangup;
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&set, numbers[i]);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&set, SIGHUP);

    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &set, &signals->original_mask);
    signals->descriptor = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return signals->descriptor >= 0 || error_set_system(error, "cannot listen for signals");
}

enum signal_meaning signals_next(struct signals *signals)
{
    struct signalfd_siginfo info;

    while (read(signals->descriptor, &info, sizeof(info)) == sizeof(info)) {
        switch (info.ssi_signo) {
        case SIGCHLD:
            return SIGNAL_CHILD;
        case SIGUSR1:
            return SIGNAL_RESUME;
        case SIGUSR2:
            return SIGNAL_PAUSE;
        case SIGPIPE:
        case SIGXFSZ:
            continue;
        default:
            break;
        }

        if (signals->time && time_now() - signals->time < ECHO_TIME)
            continue;
        signals->number = (int)info.ssi_signo;
        signals->is_from_terminal = info.ssi_code == SI_KERNEL;
        signals->time = time_now();
        return SIGNAL_INTERRUPT;
    }
    return SIGNAL_NONE;
}
