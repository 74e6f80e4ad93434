/* Nothing but calls, nested up to 512 deep. uftrace reports none that are deeper than 1,024. */
#include <stdlib.h>

__attribute__((noinline)) long ackermann(long m, long n)
{
    return !m ? n + 1 : ackermann(m - 1, n ? ackermann(m, n - 1) : 1);
}

int main(int count, char **arguments)
{
    long sum = 0;

    for (long rounds = strtol(arguments[count - 1], NULL, 10); rounds > 0; rounds--)
        sum += ackermann(3, 6);
    return sum < 0;
}
