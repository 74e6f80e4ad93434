/*
 * Until the file "stop" exists, runs one short process after another. With the argument "new", each
 * runs a binary that has never run before: a copy of this one, in which the digits of a function's
 * name and of the build id are the generation's. Its build id must be that name and a dot.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define DIGITS 8
#define LARGEST_BINARY (4 << 20)

static volatile unsigned long state;

__attribute__((noinline)) static void *generation_00000000(void *argument)
{
    while (clock() < CLOCKS_PER_SEC / 200) {
        for (int i = 0; i < 100000; i++)
            state++;
    }
    return argument;
}

static int write_copy(const char *name)
{
    static char bytes[LARGEST_BINARY];
    char original[32];
    int from = open("/proc/self/exe", O_RDONLY);
    ssize_t size = read(from, bytes, sizeof(bytes));
    size_t length = (size_t)snprintf(original, sizeof(original), "generation_%0*d", DIGITS, !name);

    for (char *next = bytes;
         (next = memmem(next, (size_t)(bytes + size - next), original, length));)
        memcpy(next++, name, length);

    int to = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0700);
    int has_failed = write(to, bytes, (size_t)size) != size;
    close(from);
    close(to);
    return has_failed;
}

static int work(void)
{
    pthread_t thread;

    return pthread_create(&thread, NULL, generation_00000000, NULL) || pthread_join(thread, NULL);
}

int main(int count, char **arguments)
{
    int is_new = count > 1 && strcmp(arguments[1], "new") == 0;
    int generation = 0;
    int status = 0;
    if (count > 1 && strcmp(arguments[1], "work") == 0)
        return work();

    while (access("stop", F_OK) != 0 && !status) {
        char name[32];
        snprintf(name, sizeof(name), "generation_%0*d", DIGITS, ++generation);
        if (is_new && write_copy(name))
            return 1;

        if (fork() == 0) {
            execl(is_new ? name : arguments[0], name, "work", NULL);
            _exit(1);
        }
        wait(&status);

        snprintf(name, sizeof(name), "generation_%0*d", DIGITS, generation - 500);
        unlink(name);
    }
    printf("%d\n", generation);
    return status != 0;
}
