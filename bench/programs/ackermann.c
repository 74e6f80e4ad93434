/* Nothing but calls, nested 2 to the power of (3 + the argument) deep. */
#include <stdlib.h>

__attribute__((noinline)) long ackermann(long m, long n)
{
    return !m ? n + 1 : ackermann(m - 1, n ? ackermann(m, n - 1) : 1);
}

int main(int count, char **arguments)
{
    return ackermann(3, strtol(arguments[count - 1], NULL, 10)) < 0;
}
