#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* secure_getenv(), in a build that is not ours */
#endif

#include <sonde/host.h>

#include "../core/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* These may be built with the host's own flags, and are no part of its profile. */
#define UNTRACED __attribute__((no_instrument_function))

static UNTRACED void close_quietly(int descriptor)
{
    int error = errno;

    close(descriptor);
    errno = error;
}

static UNTRACED int open_region(const char *name)
{
    const char *rest = name;
    long inherited = 0;

    /* Not strtol(), for which the headers of glibc 2.38 name a symbol that is as new. */
    for (; *rest >= '0' && *rest <= '9' && inherited < 100000000; rest++)
        inherited = inherited * 10 + (*rest - '0');
    if (*name && !*rest)
        return fcntl((int)inherited, F_DUPFD_CLOEXEC, 0);
    return open(name, O_RDWR | O_CLOEXEC | O_NOCTTY);
}

/* So that the recorder knows that an enclave is missing, and why. */
static UNTRACED void report_absence(int descriptor)
{
    struct sonde_region *header =
        mmap(NULL, sizeof(*header), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);

    if (header != MAP_FAILED) {
        if (header->magic == SONDE_REGION_MAGIC)
            __atomic_add_fetch((uintptr_t *)(void *)&header->absentees, 1, __ATOMIC_RELAXED);
        munmap(header, sizeof(*header));
    }
    errno = ENOMEM;
}

UNTRACED void *sonde_host_region(size_t *size)
{
    const char *name = secure_getenv("SONDE_REGION");
    int descriptor = open_region(name ? name : "");
    if (descriptor < 0)
        return NULL;

    /* Not fstat(), which glibc exports only from 2.33. Nothing reads or writes at the offset. */
    off_t end = lseek(descriptor, 0, SEEK_END);
    void *region = MAP_FAILED;
    if (end >= 0) {
        *size = (size_t)end;
        region = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        if (region == MAP_FAILED && errno == ENOMEM)
            report_absence(descriptor);
    }
    close_quietly(descriptor);
    return region == MAP_FAILED ? NULL : region;
}

#if defined(__x86_64__)
#define CPUID_SGX 0x12
#define CPUID_SGX1 (1U << 0)
#define CPUID_SGX2 (1U << 1)

/* Returns EAX, of subleaf 0. */
static UNTRACED uint32_t ask_processor(uint32_t leaf)
{
    uint32_t subleaf = 0;

    __asm__ volatile("cpuid" : "+a"(leaf), "+c"(subleaf) : : "rbx", "rdx");
    return leaf;
}
#endif

/*
 * RDTSC faults in an enclave unless the processor has SGX2 (Intel's manual, volume 3D, "Illegal
 * Instructions"). Where there is no SGX at all, the enclave is a simulated one.
 */
static UNTRACED bool enclaves_have_clock(void)
{
#if defined(__x86_64__)
    uint32_t last_leaf = ask_processor(0);
    uint32_t versions = last_leaf >= CPUID_SGX ? ask_processor(CPUID_SGX) : 0;

    return !(versions & CPUID_SGX1) || versions & CPUID_SGX2;
#else
    return false;
#endif
}

UNTRACED void sonde_host_share_region(uint64_t *address, uint64_t *size, uint64_t *has_clock)
{
    static void *shared;
    static size_t shared_size;
    int error = errno;

    /* Threads that race here map the same file, so they agree on the size. */
    void *region = __atomic_load_n(&shared, __ATOMIC_ACQUIRE);
    size_t mapped_size = 0;
    void *mapped = region ? NULL : sonde_host_region(&mapped_size);
    if (mapped) {
        __atomic_store_n(&shared_size, mapped_size, __ATOMIC_RELAXED);
        if (__atomic_compare_exchange_n(&shared, &region, mapped, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE))
            region = mapped;
        else
            munmap(mapped, mapped_size);
    }

    *address = (uintptr_t)region;
    *size = region ? __atomic_load_n(&shared_size, __ATOMIC_RELAXED) : 0;
    *has_clock = region && enclaves_have_clock();
    errno = error;
}

UNTRACED int sonde_host_append(const char *path, const void *bytes, size_t size)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (descriptor < 0)
        return -1;

    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR) {
            close_quietly(descriptor);
            return -1;
        }
        done += written > 0 ? (size_t)written : 0;
    }
    return close(descriptor);
}
