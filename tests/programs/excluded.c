/* The names that start with "skip" are for excluding, and so is hash, but not rehash. */
#define APART __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

static volatile int sum;

APART void rehash(void)
{
    sum += 1;
}

APART void hash(void)
{
    rehash();
    sum += 2;
}

APART int skip_leaf(int value)
{
    return sum + value;
}

INLINED void guest(void)
{
    sum += 3;
}

APART void skip_host(void)
{
    guest();
}

INLINED void skip_guest(void)
{
    sum += 4;
}

APART void keeper(void)
{
    skip_guest();
}

int main(void)
{
    for (int i = 0; i < 5; i++) {
        hash();
        skip_host();
        keeper();
    }
    return skip_leaf(1) != 51;
}
