/*
 * Programs that do what a careless probe would break. The first argument names a scene. What it
 * prints, and how it ends, must not depend on whether it has probes or is being recorded.
 */
#ifndef TESTS_HAZARD_H
#define TESTS_HAZARD_H

#include "../traced.h"

#include <pthread.h>
#include <sys/wait.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))
#define SCENE(name) \
    {               \
#name, name \
    }

struct scene {
    const char *name;
    void (*play)(void);
};

LEAF(leaf)

UNTRACED void leaves(long count)
{
    REPEAT(count)
        leaf();
}

UNTRACED void insist(int condition, const char *what)
{
    if (!condition) {
        perror(what);
        _exit(EXIT_FAILURE);
    }
}

/* Makes one system call, write(), and allocates nothing. */
UNTRACED void say(const char *text)
{
    insist(write(STDOUT_FILENO, text, strlen(text)) > 0, "write");
}

UNTRACED void run_threads(long count, void *(*work)(void *))
{
    pthread_t *threads = calloc((size_t)count, sizeof(*threads));
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 16);
    for (long i = 0; i < count; i++)
        insist(pthread_create(&threads[i], &attributes, work, NULL) == 0, "pthread_create");
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

UNTRACED void reap_children(void)
{
    for (int status; wait(&status) > 0;)
        insist(status == 0, "a child");
}

UNTRACED int play(const struct scene *scenes, size_t count, const char *name)
{
    for (size_t i = 0; name && i < count; i++) {
        if (strcmp(scenes[i].name, name) == 0) {
            scenes[i].play();
            say("done\n");
            return EXIT_SUCCESS;
        }
    }
    return 2;
}

#define PLAY(...)                                            \
    int main(int count, char **arguments)                    \
    {                                                        \
        static const struct scene scenes[] = {__VA_ARGS__};  \
        (void)count;                                         \
        return play(scenes, COUNT_OF(scenes), arguments[1]); \
    }

#endif
