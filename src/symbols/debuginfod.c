#include "symbols/debuginfod.h"

#include "config.h"

#include <dlfcn.h>
#include <unistd.h>

static bool has_servers(void)
{
    const char *urls = getenv("DEBUGINFOD_URLS");

    return urls && urls[strspn(urls, " ")];
}

/* It is never unloaded, and so is found at once the next time. */
static void *load_client(void)
{
#if IS_STATIC
    return NULL;
#else
    return dlopen("libdebuginfod.so.1", RTLD_LAZY);
#endif
}

bool debuginfod_lacks_client(void)
{
    return has_servers() && !load_client();
}

/* The functions are those of debuginfod_find_debuginfo(3). */
char *debuginfod_fetch(enum debuginfod_kind kind, const struct build_id *id)
{
    void *library = id->size && has_servers() ? load_client() : NULL;
    if (!library)
        return NULL;

    void *(*begin)(void);
    void (*end)(void *client);
    int (*find)(void *client, const unsigned char *id, int size, char **path);
    *(void **)&begin = dlsym(library, "debuginfod_begin");
    *(void **)&end = dlsym(library, "debuginfod_end");
    *(void **)&find = dlsym(library, kind == DEBUGINFOD_BINARY ? "debuginfod_find_executable"
                                                               : "debuginfod_find_debuginfo");
    void *client = begin && end && find ? begin() : NULL;
    if (!client)
        return NULL;

    char *path = NULL;
    int descriptor = find(client, id->bytes, (int)id->size, &path);
    end(client);
    if (descriptor < 0)
        return NULL;

    close(descriptor);
    return path;
}
