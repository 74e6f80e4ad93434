#include "capture/calls/losses.h"

static void explain(struct drain *drain, const char *code, const char *cause, const char *remedy)
{
    drain->context.loss = (struct loss_reason){code, cause, remedy, drain->region->file.folder};
}

void losses_explain(struct drain *drain)
{
    uint64_t troubles = region_load(&drain->region->header->troubles);

    drain->lacked_space = drain->lacked_space || (drain->was_starved && drain->region->lacks_space);
    if (drain->lacked_space)
        explain(drain, "buffer-no-disk",
                "the probes' buffer was full, and {path} has no room for a block for each thread",
                "free some space there or enlarge it (docker run --shm-size), or choose another "
                "folder with --buffer-dir");
    else if (drain->was_starved)
        explain(drain, "buffer-all-held",
                "the probes' buffer was full, with a block held by each thread",
                "run fewer threads at once; with --shared, give a larger --size");
    else if (troubles & SONDE_TROUBLE_NO_STATE)
        explain(drain, "agent-threads",
                "a patched process had more threads than its probe has room for",
                "run at most 4,096 at once; and fewer, if it has a seccomp filter or a ulimit -v");
    else if (troubles & SONDE_TROUBLE_NO_ADDRESS_SPACE)
        explain(drain, "buffer-no-address-space",
                "the probes' buffer was full, and the program had no address space for more",
                "raise its ulimit -v, or run fewer threads at once");
    else if (troubles & SONDE_TROUBLE_FILTERED)
        explain(
            drain, "buffer-seccomp",
            "the probes' buffer was full, and under a seccomp filter threads can neither sleep "
            "nor map more",
            "record with a larger --buffer: 64K for each thread, and more for all their events");
    else if (troubles & SONDE_TROUBLE_TIMED_OUT)
        explain(drain, "buffer-timed-out",
                "the probes' buffer was full, and the recorder did not answer for seconds",
                "keep it from being stopped or starved, or record with a larger --buffer");
    else if (troubles & SONDE_TROUBLE_HANDLER)
        explain(drain, "handler-overflow",
                "a signal or interrupt handler made more calls than the probe that it "
                "interrupted could keep",
                "leave the handler's functions out, with `sonde cc --exclude-function`");
    else if (drain->when_full == SONDE_WHEN_FULL_DROP)
        explain(drain, UNPACK_BUFFER_WAS_FULL,
                "record with --when-full wait, a larger --buffer, or fewer probes");
    else
        explain(drain, UNPACK_BUFFER_WAS_FULL,
                "record with a larger --buffer; in an enclave's port, give more `patience`, and "
                "`memory` for every thread (with SGX, SONDE_ENCLAVE_THREADS)");
}
