/* Arm's physical counter. Reading it kills a trusted application unless the core allows that. */
#ifndef SONDE_PORTS_OPTEE_COUNTER_H
#define SONDE_PORTS_OPTEE_COUNTER_H

#include <sonde/enclave.h>

/* The kit for 32-bit applications lacks a file that its <arm_user_sysreg.h> includes. */
#if defined(__arm__)
static SONDE_NO_TRACE uint64_t read_counter(void)
{
    uint64_t ticks;
    __asm__ volatile("isb; mrrc p15, 0, %Q0, %R0, c14" : "=r"(ticks)); /* CNTPCT */
    return ticks;
}

static SONDE_NO_TRACE uint32_t read_cntfrq(void)
{
    uint32_t hertz;
    __asm__ volatile("mrc p15, 0, %0, c14, c0, 0" : "=r"(hertz));
    return hertz;
}
#else
#include <arm_user_sysreg.h>

static SONDE_NO_TRACE uint64_t read_counter(void)
{
    return barrier_read_counter_timer();
}
#endif

#endif
