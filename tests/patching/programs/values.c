/* A function for each corner of the calling conventions. test_arguments.py has their values. */
#include <complex.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))
#define USE(value) (sink += (double)(value))

enum colour {
    RED,
    GREEN = 5,
    BLUE = -3
};
struct pair {
    long a, b;
};
struct mixed {
    double a;
    int b;
};
struct floats {
    float a[3];
};
struct large {
    long a[5];
};
struct __attribute__((packed)) packed {
    char a;
    long b;
};
struct bits {
    unsigned a : 3, b : 20;
    float c;
};

volatile double sink;
volatile int one = 1;

SEPARATE short integers(signed char a, unsigned short b, int c, unsigned d, long e, unsigned long f,
                        bool g, char h, int i, long j)
{
    USE(a), USE(b), USE(c), USE(d), USE(e), USE(f), USE(g), USE(h), USE(i), USE(j);
    return (short)(c * one);
}

SEPARATE float reals(float a, double b, int c, double d, double e, double f, double g, double h,
                     double i, float j, double k)
{
    USE(a), USE(b), USE(c), USE(d), USE(e), USE(f), USE(g), USE(h), USE(i), USE(j), USE(k);
    return a * (float)one;
}

SEPARATE enum colour enums(enum colour a, enum colour b)
{
    USE(b);
    return one ? a : b;
}

SEPARATE const char *strings(const char *a, const char *b, const char *c, char *d, const char *e,
                             const char *f)
{
    USE((long)b), USE((long)c), USE((long)d), USE((long)e), USE((long)f);
    return a + one;
}

SEPARATE void structures(struct pair s, int a, struct mixed t, double b, struct floats u, float c,
                         struct large v, int d, struct pair w, int e, int f)
{
    USE(s.b), USE(a), USE(t.b), USE(b), USE(u.a[2]), USE(c), USE(v.a[4]), USE(d), USE(w.b), USE(e);
    USE(f);
}

SEPARATE void wide(int a, __int128 s, int b, long double t, double c, int d, int e, int f, int g)
{
    USE(a), USE((long)s), USE(b), USE(t), USE(c), USE(d), USE(e), USE(f), USE(g);
}

SEPARATE void bit_fields(struct bits s, int a, float b)
{
    USE(s.b), USE(s.c), USE(a), USE(b);
}

SEPARATE struct large hidden(int a, long b)
{
    return (struct large){{a, b, one}};
}

SEPARATE int variadic(int a, double b, ...)
{
    va_list rest;

    va_start(rest, b);
    USE(b), USE(va_arg(rest, int));
    va_end(rest);
    return a + one;
}

/* The rest may be left unknown, in whole or in part. */
SEPARATE void odd(int a, struct packed s, int b, double complex t, double c)
{
    USE(a), USE(s.b), USE(b), USE(creal(t)), USE(c);
}

SEPARATE static int cloned(int unused, const struct pair *s, int a, int b)
{
    (void)unused;
    USE(s->b), USE(a), USE(b);
    return 77;
}

SEPARATE void ignores(int a, int b)
{
    (void)a;
    USE(b);
}

SEPARATE void reassigns(int a, int b)
{
    a = b;
    USE(a);
}

SEPARATE int jumps(int a)
{
    return variadic(a - 1, 2.5, 3);
}

int main(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct pair pair = {one, 2};

    memset(memory, 'x', page);
    mprotect(memory + page, page, PROT_NONE);
    USE(integers(-1, 65535, -3, 4000000000, -5000000000, -1UL, true, 'x', -9, 10));
    USE(reals(0.1F, -2.5, 3, 4, 5, 6, 7, 8, 9, 10.5F, 1e300));
    USE(enums(BLUE, (enum colour)6));
    USE((long)strings("a \"b\"\n", NULL, (const char *)8, memory, memory + page - 3, ""));
    structures(pair, 1, (struct mixed){1, 2}, 2, (struct floats){{1}}, 3, (struct large){{1}}, 4,
               pair, 5, 6);
    wide(1, 9, 2, 9, 3, 4, 5, 6, 7);
    bit_fields((struct bits){1, 2, 3}, 1, 2);
    USE(hidden(1, 2).a[2]);
    USE(variadic(1, 2.5, 3));
    odd(1, (struct packed){8, 9}, 2, 9, 3);
    USE(cloned(one + 8, &pair, 1, one + 1));
    USE(cloned(one + 8, &pair, 1, one + 1));
    ignores(1, 2);
    reassigns(1, 2);
    USE(jumps(2));

    free(memcpy(malloc(12345 * (size_t)one), "", (size_t)one));
    printf("%g\n", sink + (getenv("NO_SUCH_VARIABLE") != NULL));
    return 0;
}
