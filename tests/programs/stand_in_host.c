/*
 * stand_in_host together|in-turn CALLS IMAGE...: loads builds of stand_in_enclave.c. The first
 * makes CALLS calls, the second twice as many, and so on. In turn, each gets the addresses of the
 * last.
 */
#include "traced.h"

#include <sonde/host.h>

#include <dlfcn.h>

#define MOST_IMAGES 8

SONDE_NO_TRACE void stand_in_ocall(uint64_t *address, uint64_t *size, uint64_t *has_clock)
{
    sonde_host_share_region(address, size, has_clock);
    if (getenv("SGX1"))
        *has_clock = 0;
}

TRACED void enter(void *image, long calls)
{
    ((void (*)(long))dlsym(image, "ecall"))(calls);
    WORK();
}

int main(int count, char **arguments)
{
    void *images[MOST_IMAGES] = {0};
    int is_in_turn = strcmp(arguments[1], "in-turn") == 0;
    long calls = number(arguments[2]);

    for (int i = 0; i < count - 3; i++) {
        images[i] = dlopen(arguments[3 + i], RTLD_NOW);
        if (!images[i])
            return EXIT_FAILURE;
        if (is_in_turn) {
            enter(images[i], (i + 1) * calls);
            dlclose(images[i]);
        }
    }
    for (int i = 0; !is_in_turn && i < count - 3; i++)
        enter(images[i], (i + 1) * calls);
    return EXIT_SUCCESS;
}
