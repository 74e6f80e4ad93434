#include "stubs.h"

#ifdef __x86_64__

#include "process.h"
#include "threads.h"
#include "waiting.h"

#define PAGE 4096
#define JUMP 0xe9
#define TRAP 0xcc

/* The processor fetches code in aligned pieces of this size or more, and sees each one whole. */
#define FETCH_SIZE 16

#define PENDING_SITES 512

/* A batch takes about as long as this many hits. A thread adds its hits up before it shares them.
 */
#define HITS_IN_BATCH 16384
#define HITS_IN_SHARE 256
#define LONGEST_BACKOFF 12

/* FUTEX_WAKE_OP on a private word, to OR it with 0. It fails unless the word can be written. */
#define FUTEX_WAKE_OP_PRIVATE_WORD 133
#define FUTEX_OR_WITH_NOTHING (2 << 28)

/* The carry shows that the thread's counters are current: see sonde_counters_are_current(). */
// clang-format off
static const unsigned char stub_code[SONDE_STUB_SIZE] = {
    0x48, 0x89, 0x44, 0x24, 0xf8,                   /* mov %rax, -8(%rsp) */
    0x48, 0xa1, 0, 0, 0, 0, 0, 0, 0, 0,             /* movabs epoch, %rax */
    0x64, 0x48, 0x03, 0x04, 0x25, 0, 0, 0, 0,       /* add %fs:mark, %rax */
    0x73, 26,                                       /* jnc 2f */
    0x64, 0x48, 0x8b, 0x04, 0x25, 0, 0, 0, 0,       /* mov %fs:totals, %rax */
    0x48, 0xff, 0x80, 0, 0, 0, 0,                   /* incq counter(%rax) */
    0x48, 0x8b, 0x44, 0x24, 0xf8,                   /* mov -8(%rsp), %rax */
    0xe9, 0, 0, 0, 0,                               /* 1: jmp site */
    0x48, 0x8b, 0x44, 0x24, 0xf8,                   /* 2: mov -8(%rsp), %rax */
    0xe8, 0, 0, 0, 0,                               /* call __fentry__ */
    0xeb, 0xef,                                     /* jmp 1b */
};
// clang-format on

enum stub_operand {
    OPERAND_EPOCH = 7,
    OPERAND_MARK = 20,
    OPERAND_TOTALS = 31,
    OPERAND_COUNTER = 38,
    OPERAND_SITE = 48,
    OPERAND_HOOK = 58,
};

extern char __libc_single_threaded __attribute__((weak));

typedef uint64_t __attribute__((aligned(1), may_alias)) unaligned_word;

/* The one page that is being written. */
struct window {
    uintptr_t page;
    bool is_writable;
    bool was_protected;
};

/* By a hash of the address. A site that loses its place here gets another with its next hit. */
static volatile uintptr_t pending[PENDING_SITES];
static sonde_flag shared_hits;
static volatile unsigned backoff;

static sonde_flag patching_lock;
static struct patch {
    unsigned char *call;
    unsigned char *stub;
    ptrdiff_t counter;
} batch[PENDING_SITES];

SONDE_LOCAL void close_window(struct window *window)
{
    if (window->was_protected)
        system_call(SYS_mprotect, (long)window->page, PAGE, PROT_READ | PROT_EXEC, 0);
    window->page = 0;
    window->was_protected = false;
}

/* A page that the program has made writable for itself has to stay so. */
SONDE_LOCAL bool open_window(struct window *window, const void *address)
{
    long page = (long)address & -PAGE;
    if (window->page == (uintptr_t)page)
        return window->is_writable;

    close_window(window);
    window->page = (uintptr_t)page;
    long result = sonde_system_call(SYS_futex, (long)&patching_lock, FUTEX_WAKE_OP_PRIVATE_WORD, 0,
                                    0, page, FUTEX_OR_WITH_NOTHING);
    window->was_protected =
        result == -EFAULT &&
        !system_call(SYS_mprotect, page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, 0);
    window->is_writable = result >= 0 || window->was_protected;
    return window->is_writable;
}

SONDE_LOCAL void put_operand(volatile unsigned char *place, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        place[i] = (unsigned char)(value >> 8 * i);
}

SONDE_LOCAL void put_distance(volatile unsigned char *operand, const unsigned char *target)
{
    put_operand(operand, (uintptr_t)target - (uintptr_t)(operand + 4), 4);
}

SONDE_LOCAL void write_stub(volatile unsigned char *stub, const struct sonde_note *note,
                            const unsigned char *call, size_t counter)
{
    uintptr_t counters =
        (uintptr_t)sonde_first_span.tls_offset + offsetof(struct linux_thread, core.counters);

    for (size_t i = 0; i < SONDE_STUB_SIZE; i++)
        stub[i] = stub_code[i];
    put_operand(stub + OPERAND_EPOCH, (uintptr_t)sonde_process_probe.counting.epoch, 8);
    put_operand(stub + OPERAND_MARK, counters + offsetof(struct sonde_counters, mark), 4);
    put_operand(stub + OPERAND_TOTALS, counters + offsetof(struct sonde_counters, totals), 4);
    put_operand(stub + OPERAND_COUNTER, counter * sizeof(uint64_t), 4);
    put_distance(stub + OPERAND_SITE, call + SONDE_X86_CALL_SIZE);
    put_distance(stub + OPERAND_HOOK, sonde_note_place(note, note->hooks[SONDE_ENTER]));
}

SONDE_LOCAL bool can_change_at_once(const unsigned char *call)
{
    size_t piece = &__libc_single_threaded && __libc_single_threaded ? PAGE : FETCH_SIZE;

    return (uintptr_t)call % piece + SONDE_X86_CALL_SIZE <= piece;
}

/* In one store, of eight bytes that reach no further than the call's own piece, if it has one. */
SONDE_LOCAL void turn_into_jump(unsigned char *call, const unsigned char *stub)
{
    size_t before = (uintptr_t)call % FETCH_SIZE > 8 ? 8 - SONDE_X86_CALL_SIZE : 0;
    volatile unaligned_word *word = (volatile unaligned_word *)(call - before);
    uint64_t jump = JUMP | (uint64_t)(uint32_t)(stub - call - SONDE_X86_CALL_SIZE) << 8;
    uint64_t mask = (UINT64_C(1) << 8 * SONDE_X86_CALL_SIZE) - 1;

    *word = (*word & ~(mask << 8 * before)) | jump << 8 * before;
}

SONDE_LOCAL bool calls_hook(const unsigned char *call, const struct sonde_note *note, unsigned kind)
{
    return *call == SONDE_X86_CALL &&
           call + sonde_x86_branch_distance(call) == sonde_note_place(note, note->hooks[kind]);
}

/* Only the module that this thread is running is sure to stay loaded meanwhile. */
SONDE_LOCAL size_t collect_batch(const struct sonde_note *note)
{
    size_t count = 0;

    for (size_t i = 0; i < PENDING_SITES; i++) {
        struct sonde_site site;
        sonde_modules_find_site(pending[i], &site);
        if (site.note != note)
            continue;

        struct patch patch = {(unsigned char *)site.address - SONDE_X86_CALL_SIZE, NULL,
                              sonde_counters_find(&sonde_process_probe.counting, site.key)};
        pending[i] = 0;
        if (patch.counter < 0)
            continue;

        /* In order of address, so that each page is opened once. */
        size_t place = count++;
        for (; place && batch[place - 1].call > patch.call; place--)
            batch[place] = batch[place - 1];
        batch[place] = patch;
    }
    return count;
}

/* Stubs are never given back. A library that is loaded again has them all free. */
SONDE_LOCAL void write_stubs(const struct sonde_note *note, size_t count, struct window *window)
{
    unsigned char *stub = sonde_note_place(note, note->stubs);
    const unsigned char *end = stub + (size_t)SONDE_STUBS * SONDE_STUB_SIZE;

    for (struct patch *patch = batch; patch < batch + count; patch++) {
        while (stub < end && *stub != TRAP)
            stub += SONDE_STUB_SIZE;
        if (stub < end && calls_hook(patch->call, note, SONDE_ENTER) &&
            can_change_at_once(patch->call) && open_window(window, stub)) {
            sonde_counting_use(&sonde_process_probe.counting, (size_t)patch->counter);
            write_stub(stub, note, patch->call, (size_t)patch->counter);
            patch->stub = stub;
        }
    }
}

/* Returns whether anything was patched. */
SONDE_LOCAL bool patch_batch(const struct sonde_note *note)
{
    size_t count = collect_batch(note);
    struct window window = {0};
    bool has_patched = false;

    write_stubs(note, count, &window);
    for (const struct patch *patch = batch; patch < batch + count; patch++) {
        if (!(patch->stub || calls_hook(patch->call, note, SONDE_LEAVE)) ||
            !open_window(&window, patch->call))
            continue;

        if (patch->stub)
            turn_into_jump(patch->call, patch->stub);
        else
            *(volatile unsigned char *)patch->call = SONDE_X86_SLED;
        has_patched = true;
    }
    close_window(&window);
    return has_patched;
}

/* What cannot be patched goes on being hit, so each batch in vain doubles the wait for the next. */
SONDE_LOCAL __attribute__((noinline)) void share_hits(const struct sonde_note *note)
{
    if (flag_add(&shared_hits, HITS_IN_SHARE) < (uintptr_t)HITS_IN_BATCH << backoff ||
        !flag_swap(&patching_lock, 0, 1))
        return;

    uint64_t delay[] = {sonde_probe_now(&sonde_process_probe), SONDE_DELAY_NONE};
    if (sonde_waiting_for_leave(SONDE_BRIEFLY) && patch_batch(note))
        backoff = 0;
    else if (backoff < LONGEST_BACKOFF)
        backoff++;
    shared_hits = 0;
    sonde_waiting_unlock(&patching_lock);

    if (!sonde_self.core.busy)
        sonde_thread_record(&sonde_self.core, SONDE_RECORD_SWITCHED, delay, SONDE_WORDS(delay));
}

void sonde_stubs_note_hit(const struct sonde_site *site)
{
    volatile uintptr_t *place = &pending[sonde_site_home(site->address) % PENDING_SITES];

    if (*place != site->address)
        *place = site->address;
    if (++sonde_self.unshared_hits % HITS_IN_SHARE == 0)
        share_hits(site->note);
}

void sonde_stubs_trace_back(struct sonde_site *site)
{
    uintptr_t stubs = (uintptr_t)sonde_note_place(site->note, site->note->stubs);
    if (site->address - stubs >= (size_t)SONDE_STUBS * SONDE_STUB_SIZE)
        return;

    const unsigned char *jump =
        (const unsigned char *)(site->address & -(uintptr_t)SONDE_STUB_SIZE) + OPERAND_SITE - 1;
    sonde_modules_find_site((uintptr_t)(jump + sonde_x86_branch_distance(jump)), site);
}

void sonde_stubs_after_fork(void)
{
    patching_lock = 0;
}

#endif
