/* A library that spends its time in the function that -DNAME gives. */
#include "traced.h"

#ifndef NAME
#define NAME inner
#endif

static TRACED void NAME(void)
{
    REPEAT(1000)
        WORK();
}

TRACED void plugin(void)
{
    NAME();
    WORK();
}
