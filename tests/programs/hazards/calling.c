/* Calling conventions: tail calls, and what registers hold when a thread meets its first probe. */
#include "hazard.h"

#include <errno.h>
#include <fenv.h>
#include <immintrin.h>

/* -finstrument-functions removes tail calls by itself, so that build does not go deep. */
#ifdef FOREIGN
#define DEPTH 1000
#else
#define DEPTH 2000000
#endif

static volatile double one = 1;
static volatile long depth = DEPTH;

TRACED long odd(long number);

TRACED long even(long number)
{
    return number ? odd(number - 1) : 1;
}

TRACED long odd(long number)
{
    return number ? even(number - 1) : 0;
}

TRACED void tail_calls(void)
{
    printf("%ld\n", even(depth));
    fflush(stdout);
    leaf();
}

TRACED long dispatch(long left, long sum);

static long (*volatile handlers[])(long, long) = {dispatch};

TRACED long dispatch(long left, long sum)
{
    return left ? handlers[0](left - 1, sum + left) : sum;
}

TRACED void indirect_tail_calls(void)
{
    printf("%ld\n", dispatch(depth, 0));
    fflush(stdout);
    leaf();
}

/* For size, clang makes this one conditional jump. */
#ifdef __clang__
__attribute__((minsize))
#endif
TRACED void
leaf_if_small(long number)
{
    if (number < 10)
        leaf();
}

TRACED void conditional_tail_calls(void)
{
    REPEAT(100)
        leaf_if_small(repeated);
}

__attribute__((target("avx"))) TRACED double add_four(__m256d numbers)
{
    leaf();
    return numbers[0] + numbers[1] + numbers[2] + numbers[3];
}

__attribute__((target("avx512f"))) TRACED double add_eight(__m512d numbers)
{
    return numbers[0] + numbers[3] + numbers[4] + numbers[7];
}

__attribute__((target("avx"))) UNTRACED void *pass_four(void *argument)
{
    insist(add_four(_mm256_set1_pd(one)) == 4, "AVX");
    return argument;
}

__attribute__((target("avx512f"))) UNTRACED void *pass_eight(void *argument)
{
    insist(add_eight(_mm512_set1_pd(one)) == 4, "AVX-512");
    return argument;
}

TRACED void vectors(void)
{
    if (__builtin_cpu_supports("avx"))
        run_threads(2, pass_four);
    else
        leaves(2);
    if (__builtin_cpu_supports("avx512f"))
        run_threads(2, pass_eight);
}

TRACED long double third(long double number)
{
    return number / 3;
}

UNTRACED void *keep_state(void *argument)
{
    fesetround(FE_UPWARD);
    errno = EDOM;
    long double result = third(one);
    insist(errno == EDOM && fegetround() == FE_UPWARD && result * 3 > 1, "state");
    leaf();
    return argument;
}

TRACED void errno_and_rounding(void)
{
    run_threads(1, keep_state);
}

PLAY(SCENE(tail_calls), SCENE(indirect_tail_calls), SCENE(conditional_tail_calls), SCENE(vectors),
     SCENE(errno_and_rounding))
