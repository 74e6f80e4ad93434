/*
 * Samples a task on GNU Mach (i386), in its own code and in the kernel's work for it, and writes
 * an address list for `sonde report`. Compile probe/mach/sampler.c into the program; it needs no C
 * library, allocates no memory and starts no thread. See docs/mach.md.
 */
#ifndef SONDE_MACH_H
#define SONDE_MACH_H

#ifdef __cplusplus
extern "C" {
#endif

enum sonde_mach_result {
    SONDE_MACH_OK,
    SONDE_MACH_NO_SAMPLING, /* the kernel was built without it */
    SONDE_MACH_NO_TASK,     /* the port is no task's, or the task has ended */
    SONDE_MACH_KERNEL_ERROR,
    SONDE_MACH_WRITE_ERROR,
    SONDE_MACH_NOT_STARTED,
};

/*
 * Takes the next piece of the list, which is whole lines, and returns 0 if all of it was written.
 * It runs in whichever thread calls the functions below, one at a time, and must not call them.
 */
typedef int sonde_mach_writer(void *context, const char *text, unsigned long size);

#define SONDE_MACH_RING 512 /* the samples that the kernel keeps */

/* About 7 KiB. Start from all zero. The caller may read the first three members. */
struct sonde_mach {
    unsigned long samples;
    unsigned long lost; /* because the ring overran, or the writer failed */
    int kernel_code;    /* the kern_return_t of the latest failure */

    sonde_mach_writer *write;
    void *context;
    unsigned task;
    unsigned reply_port; /* 0 unless it is started */
    unsigned alarm_port; /* on which sonde_mach_run() sleeps, or 0 */
    unsigned tick;       /* in microseconds */
    unsigned sequence;
    unsigned unreported;
    char is_locked;
    unsigned message[32 + 3 * SONDE_MACH_RING];
};

/* `task` is a send right, such as mach_task_self(), and stays the caller's. */
enum sonde_mach_result sonde_mach_start(struct sonde_mach *sampler, unsigned task,
                                        sonde_mach_writer *write, void *context);

/* Writes the samples that the kernel holds. Any thread may call it, at any time. */
enum sonde_mach_result sonde_mach_poll(struct sonde_mach *sampler);

/* The milliseconds that may pass between polls: a quarter of what the ring holds. */
unsigned sonde_mach_period(const struct sonde_mach *sampler);

/*
 * Polls at that period, and returns when the sampler is stopped or the task has ended. Give it one
 * thread, and keep the sampler's memory until it has returned.
 */
enum sonde_mach_result sonde_mach_run(struct sonde_mach *sampler);

/* Writes the rest and the list's last line, and turns sampling off. */
enum sonde_mach_result sonde_mach_stop(struct sonde_mach *sampler);

/* The cause and what to do about it, in a sentence. */
const char *sonde_mach_explain(enum sonde_mach_result result);

#ifdef __cplusplus
}
#endif

#endif
