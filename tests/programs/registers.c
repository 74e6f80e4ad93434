/* Passes values through every argument and result register, and errno, many blocks long. */
#include "traced.h"

#include <complex.h>
#include <errno.h>
#include <stdarg.h>

struct pair {
    long low, high;
};

TRACED struct pair integers(long a, long b, long c, long d, long e, long f, long g)
{
    return (struct pair){a + 2 * b + 3 * c, d + 2 * e + 3 * f + 4 * g};
}

TRACED double complex reals(double a, double b, double c, double d, double e, double f, double g,
                            double h)
{
    return a + 2 * b + 3 * c + 4 * d + (e + 2 * f + 3 * g + 4 * h) * I;
}

TRACED long double extended(long double value)
{
    return value * 3;
}

TRACED double variadic(int count, ...)
{
    va_list list;
    double sum = 0;

    va_start(list, count);
    while (count--)
        sum += va_arg(list, double);
    va_end(list);
    return sum;
}

/* gcc keeps the target of such a jump in a scratch register across the exit hook. */
TRACED struct pair forwards(long a, long b, long c, long d, long e, long f, long g)
{
    static __typeof__(integers) *volatile target = integers;
    return target(a, b, c, d, e, f, g);
}

int main(void)
{
    errno = EDOM;
    for (long i = 0; i < 200000; i++) {
        double x = (double)i;
        struct pair pair = forwards(i, 1, 2, 3, 4, 5, i);
        if (pair.low != i + 8 || pair.high != 26 + 4 * i || extended(x) != 3 * x ||
            reals(x, 1, 2, 3, 4, 5, 6, x) != x + 20 + (32 + 4 * x) * I ||
            variadic(3, x, 1.0, 2.0) != x + 3 || errno != EDOM)
            return 1;
    }
    return 0;
}
