/* Short loops with a few small calls between them: about one call for twenty branches. */

static unsigned state = 1;

static unsigned next(void)
{
    state = state * 1103515245 + 12345;
    return state >> 16;
}

static unsigned below(unsigned limit)
{
    return next() % limit;
}

int main(void)
{
    volatile unsigned sum = 0;

    for (int round = 0; round < 400; round++) {
        for (unsigned i = 20 + below(30); i; i--)
            sum += i;
    }
    return 0;
}
