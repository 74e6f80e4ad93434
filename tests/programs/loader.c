/* loader HOW LIBRARY: calls the library's plugin() twice. HOW is namespace, or deep. */
#include "traced.h"

#include <dlfcn.h>

int main(int count, char **arguments)
{
    const char *path = arguments[count - 1];

    REPEAT(2) {
        void *library = strcmp(arguments[1], "namespace") == 0
                            ? dlmopen(LM_ID_NEWLM, path, RTLD_NOW)
                            : dlopen(path, (repeated ? RTLD_NOW : RTLD_LAZY) | RTLD_DEEPBIND);
        if (!library)
            return EXIT_FAILURE;

        ((void (*)(void))dlsym(library, "plugin"))();
        dlclose(library);
    }
    return 0;
}
