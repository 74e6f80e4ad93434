/* What every program here runs: calls of each kind, in numbers that the tests know. */
#ifdef __clang__
#define KEPT __attribute__((noinline, used))
#else
#define KEPT __attribute__((noipa, used))
#endif

static volatile unsigned sink;

KEPT static unsigned leaf(unsigned x)
{
    return x * 2654435761U >> 7;
}

KEPT static unsigned ends_in_call(unsigned x)
{
    return leaf(x + 1);
}

KEPT static unsigned recurse(unsigned depth) /* NOLINT(misc-no-recursion) */
{
    sink = depth ? recurse(depth - 1) : 1;
    return sink + depth;
}

KEPT static unsigned large_frame(unsigned x)
{
    volatile unsigned char buffer[5000];

    buffer[x % 64] = (unsigned char)x;
    return leaf(buffer[x % 64]) + buffer[x % 64];
}

KEPT static void never_runs(void)
{
    sink = 7; /* unreached */
}

KEPT static unsigned choose(unsigned x)
{
    switch (x & 7) {
    case 0:
        return sink + 3;
    case 1:
        return sink << 2;
    case 2:
        return sink ^ 9;
    case 3:
        return sink - 5;
    case 4:
        return sink | 64;
    case 5:
        return sink >> 1;
    default:
        return 0;
    }
}

static unsigned (*volatile pointer)(unsigned) = leaf;

KEPT static void work(unsigned rounds)
{
    for (unsigned i = 0; i < rounds; i++) {
        sink = pointer(i); /* each round */
        sink = ends_in_call(i);
        sink = choose(i);
    }
    sink = recurse(3);
    sink = large_frame(rounds);
}
