/* Nothing but calls. */
#include <stdlib.h>

__attribute__((noinline)) long fibonacci(long n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

int main(int count, char **arguments)
{
    return fibonacci(strtol(arguments[count - 1], NULL, 10)) < 0;
}
