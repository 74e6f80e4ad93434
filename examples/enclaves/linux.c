/* An ordinary Linux program: PROGRAM ROUNDS [strict]. It does nothing for sonde's sake. */
#include "work.h"

#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    long rounds = count > 1 ? strtol(arguments[1], NULL, 10) : 1;
    uint32_t state = 1;

    /* From here on, rdtsc or any system call but read, write and exit kills the process. */
    if (count > 2 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0) {
        perror("seccomp");
        return EXIT_FAILURE;
    }

    while (rounds--)
        state = seal(state);
    syscall(SYS_exit, state ? EXIT_SUCCESS : EXIT_FAILURE);
}
