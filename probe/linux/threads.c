#include "threads.h"

#include "../hooks/runtime.h"
#include "process.h"
#include "system.h"

#include <limits.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>

/* These cost address space only, until a pause or a handler uses them. */
#define SHADOW_FRAMES 32768
#define BACKLOG_EVENTS 16384

/* No thread's stack reaches further below its thread-local storage. */
#define LARGEST_STACK ((uintptr_t)1 << 30)

#ifndef MADV_WIPEONFORK
#define MADV_WIPEONFORK 18
#endif

/*
 * The cursor, which comes first, ends one page and the rest begins the next. The kernel wipes
 * the first page in a child of any kind of fork, so that no child writes to its parent's block.
 */
struct linux_thread {
    struct sonde_thread core;
    unsigned destructor_rounds;
    struct sonde_frame shadow[SHADOW_FRAMES];
    struct sonde_deferred backlog[BACKLOG_EVENTS];
};

static uint64_t unused_restart_word;

static struct sonde_thread no_thread = {
    .writer.probe = &sonde_process_probe,
    .restart_word = &unused_restart_word,
};

SONDE_THREAD_LOCAL struct sonde_thread *sonde_current = &no_thread;

static pthread_key_t thread_key;
static bool has_thread_key;
static size_t page_size;

#ifdef __x86_64__

/* The start of the kernel's struct rseq. */
struct restart_area {
    uint32_t cpu_id_start;
    int32_t cpu_id;
    uint64_t descriptor;
    uint64_t rest[2];
} __attribute__((aligned(32)));

/* glibc 2.35 and later register an area for each thread, and a thread can have only one. */
extern const ptrdiff_t __rseq_offset __attribute__((weak));
extern const unsigned __rseq_size __attribute__((weak));

static SONDE_THREAD_LOCAL struct restart_area own_restart_area;

SONDE_LOCAL char *thread_pointer(void)
{
    char *pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

SONDE_LOCAL volatile uint64_t *find_restart_word(void)
{
    if (&__rseq_size && __rseq_size) {
        struct restart_area *area = (void *)(thread_pointer() + __rseq_offset);
        return area->cpu_id >= 0 ? &area->descriptor : NULL;
    }

    long result = system_call(SYS_rseq, (long)&own_restart_area, sizeof(own_restart_area), 0,
                              RESTART_SIGNATURE);
    return result == 0 || result == -EBUSY ? &own_restart_area.descriptor : NULL;
}

#else

SONDE_LOCAL char *thread_pointer(void)
{
    return NULL;
}

SONDE_LOCAL volatile uint64_t *find_restart_word(void)
{
    return NULL;
}

#endif

SONDE_LOCAL size_t mapping_size(void)
{
    return page_size + sizeof(struct linux_thread);
}

SONDE_LOCAL void read_name(struct sonde_thread *thread)
{
    system_call(SYS_prctl, PR_GET_NAME, (long)thread->writer.identity.name, 0, 0);
}

SONDE_LOCAL void end_thread(void *value)
{
    struct linux_thread *thread = value;

    /* Other keys' destructors are code to be recorded, so let them all go first. */
    if (++thread->destructor_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
        pthread_setspecific(thread_key, thread);
        return;
    }

    uint64_t mask = signals_block();
    if (sonde_threads_is_live(&thread->core)) {
        read_name(&thread->core);
        sonde_thread_finish(&thread->core);
    }
    sonde_current = &no_thread;
    munmap((char *)thread + sizeof(struct sonde_cursor) - page_size, mapping_size());
    signals_restore(mask);
}

intptr_t sonde_threads_prepare(void)
{
    page_size = getauxval(AT_PAGESZ);
    has_thread_key = pthread_key_create(&thread_key, end_thread) == 0;
    return (intptr_t)((uintptr_t)&sonde_current - (uintptr_t)thread_pointer());
}

SONDE_LOCAL struct sonde_thread *allocate_thread(void)
{
    char *memory = mmap(NULL, mapping_size(), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    system_call(SYS_madvise, (long)memory, (long)page_size, MADV_WIPEONFORK, 0);

    struct linux_thread *thread = (void *)(memory + page_size - sizeof(struct sonde_cursor));
    struct sonde_thread *core = &thread->core;
    core->shadow.frames = thread->shadow;
    core->shadow.capacity = SHADOW_FRAMES;
    core->backlog.events = thread->backlog;
    core->backlog.capacity = BACKLOG_EVENTS;

    volatile uint64_t *restart_word = find_restart_word();
    core->has_fast_path = restart_word != NULL;
    core->restart_word = restart_word ? restart_word : &unused_restart_word;

    /* The C library puts a new thread's local storage just above its stack. */
    uintptr_t storage = (uintptr_t)&sonde_current;
    bool is_above = storage - (uintptr_t)__builtin_frame_address(0) < LARGEST_STACK;
    core->handler_line = is_above ? storage : UINTPTR_MAX;
    core->writer.identity.stack_top = core->handler_line;
    return core;
}

struct sonde_thread *sonde_threads_start(void)
{
    struct sonde_thread *thread = sonde_current;
    bool is_new = thread == &no_thread;
    if (is_new && !(thread = allocate_thread()))
        return NULL;

    /* A child of vfork runs on this thread's state, but its id will not last. */
    bool borrowed = system_call(SYS_getpid, 0, 0, 0, 0) != sonde_process_id();
    thread->writer.identity.id = borrowed ? 0 : (uint64_t)system_call(SYS_gettid, 0, 0, 0, 0);
    read_name(thread);

    sonde_thread_start(thread, &sonde_process_probe);
    thread->writer.cursor.stack_base = SONDE_STACK_WINDOW;
    sonde_current = thread;
    if (is_new && has_thread_key)
        pthread_setspecific(thread_key, thread);
    return thread;
}
