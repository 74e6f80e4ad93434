/* In seccomp's strict mode, two functions take turns to wait for the test: ROUNDS times each. */
#include "traced.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

TRACED void quarter(void)
{
    checkpoint();
    WORK();
}

TRACED void three_quarters(void)
{
    checkpoint();
    WORK();
}

int main(int count, char **arguments)
{
    long rounds = number(arguments[count - 1]);

    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0)
        return EXIT_FAILURE;

    checkpoint();
    REPEAT(rounds) {
        quarter();
        three_quarters();
    }
    checkpoint();
    syscall(SYS_exit, EXIT_SUCCESS);
}
