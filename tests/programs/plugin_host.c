/* Loads, calls and unloads each library in turn, printing where it lay. */
#include "traced.h"

#include <dlfcn.h>

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++) {
        void *library = dlopen(arguments[i], RTLD_LAZY);
        void (*plugin)(void) = (void (*)(void))dlsym(library, "plugin");

        if (getenv("WANDER") && chdir("/") != 0)
            abort();
        printf("%p\n", (void *)plugin);
        REPEAT(i)
            plugin();
        dlclose(library);
    }
    return 0;
}
