/* A library whose one inner function has the name that -DNAME gives. */
#include "traced.h"

#ifndef NAME
#define NAME inner
#endif

static LEAF(NAME)

TRACED void plugin(void)
{
    NAME();
    WORK();
}
