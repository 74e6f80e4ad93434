/* Runs in the kernel at each uprobe. A return has one of its own, so no return address changes. */
#include "capture/calls/patching/bpf/layout.h"

#include <linux/bpf.h>

/* This needs the types above. */
#include <bpf/bpf_helpers.h>

#define RING_SIZE (16 << 20)

#ifdef HOST_x86_64
#define STACK_POINTER_WORD 19
#else
#define STACK_POINTER_WORD 31
#endif

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile uint64_t namespace_device;
volatile uint64_t is_paused;
uint64_t lost;

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_SIZE);
} events SEC(".maps");

SEC("uprobe")
int take_trap(uint64_t *registers)
{
    struct trap_event event = {bpf_ktime_get_ns(), registers[STACK_POINTER_WORD],
                               bpf_get_attach_cookie(registers)};

    if (!is_paused &&
        (bpf_get_ns_current_pid_tgid(namespace_device, event.cookie >> 32, (void *)&event.tid,
                                     2 * sizeof(event.tid)) != 0 ||
         bpf_ringbuf_output(&events, &event, sizeof(event), BPF_RB_NO_WAKEUP) != 0))
        __atomic_fetch_add(&lost, 1, __ATOMIC_RELAXED);
    return 0;
}
