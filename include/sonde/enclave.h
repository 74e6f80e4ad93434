/*
 * The probe for code that has no operating system to rely on: enclaves, secure worlds, firmware.
 *
 * Build the code with -finstrument-functions and add the probe's one source file,
 * enclave/whole.c; `sonde cc --enclave` does both. Then fill in a port, and call
 * sonde_enclave_attach() or sonde_enclave_start(). <sonde/probe.h> works too.
 *
 * A trace gives the host the enclave's control flow and timing. Keep it out of production builds.
 */
#ifndef SONDE_ENCLAVE_H
#define SONDE_ENCLAVE_H

#include <sonde/probe.h>

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The private memory that this many threads take. */
#define SONDE_ENCLAVE_MEMORY(threads) ((threads) * sizeof(void *) * 640)

/* Zero what you do not set. It is copied. Mark its functions SONDE_NO_TRACE, and their callees. */
struct sonde_enclave_port {
    void *memory; /* private, and aligned to 8 bytes */
    size_t memory_size;

    /* A number that no two threads share and that lasts from entry to entry; null for one thread.
     */
    uintptr_t (*thread_identity)(void);

    /* A clock that never runs backwards or wraps. Without one, the recorder's counter is used. */
    uint64_t (*read_clock)(void);
    uint64_t clock_hz; /* 0 if unknown: figures are then in ticks */

    /* All of the enclave. A shared region that overlaps it is refused. */
    const void *enclave;
    size_t enclave_size;

    /* How many times a thread looks for room before it drops events; 0 for about a second's. */
    uint32_t patience;
};

enum sonde_enclave_result {
    SONDE_ENCLAVE_OK,
    SONDE_ENCLAVE_ALREADY_STARTED,
    SONDE_ENCLAVE_BAD_MEMORY,  /* the port's is misaligned, or too small for one thread */
    SONDE_ENCLAVE_TRACED_PORT, /* a function of the port is itself instrumented */
    SONDE_ENCLAVE_BAD_REGION,  /* misaligned, under 4 KiB, wrapping round, or inside the enclave */
    SONDE_ENCLAVE_NO_RECORDER, /* nobody is recording into that region, or its size is another */
    SONDE_ENCLAVE_HAS_THREADS  /* the port has a thread_identity, where only one thread will do */
};

/*
 * Makes the recording say which image this is, by its build id: several enclaves then keep their
 * own names, and another build is never taken for this one. Call it before the recording starts,
 * with the image's ELF header as it was loaded, which linkers call __ehdr_start. Returns 0, and
 * changes nothing, if the image has no build id or the recording has started.
 */
int sonde_enclave_identify(const void *elf_header);

/*
 * Records into a region that the host shares, and may rewrite at any time. The probe can check it
 * only against `enclave` and its own memory: with no such bounds, check it first, as with
 * sgx_is_outside_enclave().
 *
 * This, sonde_enclave_start() and sonde_enclave_stop() are for when no other thread is inside.
 */
enum sonde_enclave_result sonde_enclave_attach(const struct sonde_enclave_port *port, void *region,
                                               size_t size);

/* Records into a private buffer of 4 KiB or more. When that is full, it drops events and counts. */
enum sonde_enclave_result sonde_enclave_start(const struct sonde_enclave_port *port, void *buffer,
                                              size_t size);

/*
 * The same, but a function is only counted once it has had `frequent_calls` calls within a second,
 * with a mean of `short_ticks` or less. With no clock, that many calls are enough. The port must
 * have no thread_identity. An eighth of a buffer of 16 KiB or more, at most, goes to tables.
 */
enum sonde_enclave_result sonde_enclave_start_adaptive(const struct sonde_enclave_port *port,
                                                       void *buffer, size_t size,
                                                       uint32_t frequent_calls,
                                                       uint64_t short_ticks);

#define SONDE_ENCLAVE_SMALLEST_COPY 512

/*
 * Moves what has been recorded out of the private buffer. Returns the bytes written, and 0 when
 * nothing is left; so call it from a SONDE_NO_TRACE loop, which makes no more. Append them all to
 * one file, in order, and sonde reads that. `room` is SONDE_ENCLAVE_SMALLEST_COPY or more.
 * Other threads may go on recording meanwhile.
 */
size_t sonde_enclave_copy_out(void *destination, size_t room);

/* Ends the recording. What is left in a private buffer can still be copied out. */
void sonde_enclave_stop(void);

#ifdef __cplusplus
}
#endif

#endif
