/*
 * jit map|dump prompt|late [fork]: a compiler with known answers, for x86-64 and AArch64.
 *
 * It runs "first" for one unit of processor time, and "second" for two at the same address. Then it
 * moves "second", and runs it for one more. With `late`, it writes its file only as it ends. With
 * `fork`, a child that writes no file runs the last unit.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define UNIT 60000000 /* nanoseconds */
#define PAGE 65536

/* Counts its argument down to 0. */
#ifdef __x86_64__
static const uint8_t loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
static const uint32_t loop[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif

static FILE *file;
static bool is_dump;
static bool is_late;

static uint64_t now(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static uint64_t pair(uint64_t low, uint64_t high)
{
    return low | high << 32;
}

static void announce(const char *name, char *code, const char *moved_from)
{
    uint64_t ids = pair((uint64_t)getpid(), (uint64_t)getpid());
    uint64_t address = (uintptr_t)code;

    memcpy(code, loop, sizeof(loop));
    __builtin___clear_cache(code, code + sizeof(loop));
    if (!is_dump) {
        fprintf(file, "%jx %zx %s\n", (uintmax_t)address, sizeof(loop), name);
    } else if (moved_from) {
        uint64_t move[] = {pair(1, 64), now(CLOCK_MONOTONIC), ids, address, (uintptr_t)moved_from,
                           address,     sizeof(loop),         0};
        fwrite(move, sizeof(move), 1, file);
    } else {
        uint64_t load[] = {pair(0, 56 + strlen(name) + 1 + sizeof(loop)),
                           now(CLOCK_MONOTONIC),
                           ids,
                           address,
                           address,
                           sizeof(loop),
                           strlen(name)};
        fwrite(load, sizeof(load), 1, file);
        fwrite(name, strlen(name) + 1, 1, file);
        fwrite(loop, sizeof(loop), 1, file);
    }
    if (!is_late)
        fflush(file);
}

static void execute(const char *code, uint64_t units)
{
    uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + units * UNIT;

    while (now(CLOCK_THREAD_CPUTIME_ID) < end)
        ((void (*)(long))(uintptr_t)code)(200000);
}

int main(int count, char **words)
{
    char path[64];
    if (count < 3)
        return 2;

    is_dump = strcmp(words[1], "dump") == 0;
    is_late = strcmp(words[2], "late") == 0;
    snprintf(path, sizeof(path), is_dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
    file = fopen(path, "w+");
    char *code =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!file || code == MAP_FAILED)
        return 1;

    if (is_dump) {
        uint64_t header[] = {pair(0x4a695444, 1), 40, pair(0, (uint64_t)getpid()), 0, 0};
        fwrite(header, sizeof(header), 1, file);
        if (mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) == MAP_FAILED)
            return 1;
    }

    announce("first", code, NULL);
    execute(code, 1);

    /* Lets a test wait until the recorder has got this far. */
    puts(path);
    fflush(stdout);
    getchar();

    announce("second", code, NULL);
    execute(code, 2);
    announce("second", code + PAGE / 2, code);
    if (count > 3 && fork() > 0)
        wait(NULL);
    else
        execute(code + PAGE / 2, 1);
    return 0;
}
