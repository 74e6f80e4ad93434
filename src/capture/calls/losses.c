#include "capture/calls/losses.h"

#include "os/files.h"

static void explain(struct drain *drain, const char *cause, const char *remedy)
{
    drain->context.loss_cause = cause;
    drain->context.loss_remedy = remedy;
}

static void explain_starvation(struct drain *drain)
{
    const struct region_file *file = &drain->region->file;

    if (!drain->starved_cause && drain->region->lacks_space)
        drain->starved_cause = text_format("the probes' buffer was full, and %s has no room for a "
                                           "block for each thread",
                                           file->folder);
    if (drain->starved_cause)
        explain(drain, drain->starved_cause,
                "free some space there or enlarge it (docker run --shm-size), or choose another "
                "folder with --buffer-dir");
    else
        explain(drain, "the probes' buffer was full, with a block held by each thread",
                "run fewer threads at once; with --shared, give a larger --size");
}

void losses_explain(struct drain *drain)
{
    uint64_t troubles = region_load(&drain->region->header->troubles);

    if (drain->was_starved)
        explain_starvation(drain);
    else if (troubles & SONDE_TROUBLE_NO_ADDRESS_SPACE)
        explain(drain, "the probes' buffer was full, and the program had no address space for more",
                "raise its ulimit -v, or run fewer threads at once");
    else if (troubles & SONDE_TROUBLE_FILTERED)
        explain(
            drain,
            "the probes' buffer was full, and under a seccomp filter threads can neither sleep "
            "nor map more",
            "record with a larger --buffer: 64K for each thread, and more for all their events");
    else if (troubles & SONDE_TROUBLE_TIMED_OUT)
        explain(drain, "the probes' buffer was full, and the recorder did not answer for seconds",
                "keep it from being stopped or starved, or record with a larger --buffer");
    else if (troubles & SONDE_TROUBLE_HANDLER)
        explain(drain,
                "a signal or interrupt handler made more calls than the probe that it "
                "interrupted could keep",
                "leave the handler's functions out, with `sonde cc --exclude-function`");
    else if (drain->when_full == SONDE_WHEN_FULL_DROP)
        explain(drain, UNPACK_BUFFER_WAS_FULL,
                "record with --when-full wait, a larger --buffer, or fewer probes");
    else
        explain(drain, UNPACK_BUFFER_WAS_FULL,
                "record with a larger --buffer; in an enclave's port, give more `patience`, and "
                "`memory` for every thread");
}
