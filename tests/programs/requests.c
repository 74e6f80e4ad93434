/* Uses all of <sonde/probe.h>. */
#include "traced.h"

LEAF(seen)
LEAF(unseen)
LEAF(in_load)
LEAF(in_solve)

TRACED void pauses(void)
{
    seen();
    sonde_pause();
    unseen();
    WORK();
}

TRACED void resumes(void)
{
    unseen();
    usleep(300000);
    sonde_resume();
    seen();
    WORK();
}

TRACED void entered_unseen(void)
{
    resumes();
    seen();
    WORK();
}

UNTRACED __attribute__((noinline)) void untraced(void)
{
    seen();
    WORK();
}

int main(int count, char **arguments)
{
    pauses();
    entered_unseen();
    untraced();

    sonde_mark("half way");
    if (strcmp(arguments[count - 1], "snapshot") == 0)
        sonde_snapshot();

    REPEAT(2) {
        sonde_phase_begin("load");
        in_load();
        sonde_phase_end();
    }
    sonde_phase_begin("solve");
    in_solve();
    sonde_phase_end();
    return 0;
}
