/* blocked MODE: waits in known places, for known things. Each wait lasts at least a nap. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void check(bool ok)
{
    if (!ok)
        exit(1);
}

KEPT void nap(void)
{
    usleep(100000);
    NO_TAIL_CALL();
}

/* However busy the machine is, the other one is waiting by the time that the nap begins. */
static void nap_once_asleep(pid_t other)
{
    char path[64];
    char state = 'R';

    snprintf(path, sizeof(path), "/proc/%d/stat", other);
    while (state != 'S') {
        FILE *file = fopen(path, "r");
        check(file && fscanf(file, "%*d %*s %c", &state) == 1);
        fclose(file);
    }
    nap();
}

KEPT void receive(int descriptor)
{
    char byte;

    check(read(descriptor, &byte, 1) == 1);
}

KEPT void answer(int descriptor)
{
    check(write(descriptor, "", 1) == 1);
}

static void pass_a_byte(int from, int to)
{
    if (fork() == 0) {
        prctl(PR_SET_NAME, "sender");
        nap_once_asleep(getppid());
        answer(from);
        exit(0);
    }
    receive(to);
    wait(NULL);
}

static void use_loopback(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    struct stat status;

    check(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0 &&
          getsockname(listener, (void *)&address, &size) == 0 &&
          connect(client, (void *)&address, size) == 0 && fstat(client, &status) == 0);
    printf("socket:[%llu]\n", (unsigned long long)status.st_ino);
    fflush(stdout);
    pass_a_byte(accept(listener, NULL, NULL), client);
}

KEPT void take_lock(void)
{
    pthread_mutex_lock(&lock);
    NO_TAIL_CALL();
}

KEPT void release_lock(void)
{
    pthread_mutex_unlock(&lock);
    NO_TAIL_CALL();
}

KEPT void *holder(void *barrier)
{
    prctl(PR_SET_NAME, "holder");
    take_lock();
    __atomic_store_n((bool *)barrier, true, __ATOMIC_RELEASE);
    nap_once_asleep(getpid());
    release_lock();
    return NULL;
}

static void contend(void)
{
    pthread_t thread;
    bool is_held = false;

    printf("%p\n", (void *)&lock);
    pthread_create(&thread, NULL, holder, &is_held);
    while (!__atomic_load_n(&is_held, __ATOMIC_ACQUIRE))
        continue;
    take_lock();
    pthread_join(thread, NULL);
}

int main(int count, char **words)
{
    if (count > 2 && strcmp(words[1], "fifo") == 0) {
        check(mkfifo(words[2], 0600) == 0);
        int both = open(words[2], O_RDWR);
        pass_a_byte(both, both);
    } else if (count > 1 && strcmp(words[1], "loopback") == 0) {
        use_loopback();
    } else if (count > 1 && strcmp(words[1], "lock") == 0) {
        contend();
    } else {
        puts("ready");
        fflush(stdout);
        for (;;)
            receive(STDIN_FILENO);
    }
    return 0;
}
