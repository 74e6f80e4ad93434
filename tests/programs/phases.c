/* Phases that nest, repeat and overlap, in two threads and in a child process. */
#include "traced.h"

#include <pthread.h>
#include <sys/wait.h>

#define ROUNDS 300

LEAF(early)
LEAF(inner)
LEAF(late)
LEAF(beside)

TRACED void round_of_phases(void)
{
    sonde_phase_begin("outer");
    early();
    sonde_phase_begin("inner");
    inner();
    sonde_phase_end();
    late();
    sonde_phase_end();
}

TRACED void *work_beside(void *unused)
{
    REPEAT(ROUNDS) {
        sonde_phase_begin("beside");
        REPEAT(20)
            beside();
        sonde_phase_end();
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    pid_t child = fork();

    pthread_create(&thread, NULL, work_beside, NULL);
    REPEAT(ROUNDS)
        round_of_phases();
    pthread_join(thread, NULL);
    if (child)
        waitpid(child, NULL, 0);
    return 0;
}
