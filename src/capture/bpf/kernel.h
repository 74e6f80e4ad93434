/*
 * The few members of the kernel's structures that are read. libbpf finds their offsets in the
 * running kernel's BTF, so the build needs none.
 */
#ifndef CAPTURE_BPF_KERNEL_H
#define CAPTURE_BPF_KERNEL_H

#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>

/* These need the types above. */
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define RELOCATED __attribute__((preserve_access_index))

#define PF_EXITING 0x4
#define MAX_ERRNO 4095

struct upid {
    int nr;
    struct pid_namespace *ns;
} RELOCATED;

struct pid {
    unsigned level;
    struct upid numbers[1];
} RELOCATED;

typedef struct {
    int counter;
} RELOCATED atomic_t;

struct signal_struct {
    atomic_t live;
} RELOCATED;

struct thread_info {
    unsigned long flags;
    unsigned status;
} RELOCATED;

struct task_struct {
    struct thread_info thread_info;
    unsigned flags;
    int tgid;
    struct task_struct *real_parent;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct signal_struct *signal;
    char comm[16];
    struct bpf_local_storage *bpf_storage;
} RELOCATED;

struct bpf_iter__task {
    struct task_struct *task;
} RELOCATED;

struct pt_regs {
    unsigned long orig_ax;
    int syscallno;
} RELOCATED;

#if defined(HOST_x86_64)
#define TS_COMPAT 0x2
#define IS_IN_COMPAT_CALL(task) ((task)->thread_info.status & TS_COMPAT)
#define CALL_NUMBER(registers) ((registers)->orig_ax)
#elif defined(HOST_aarch64)
#define TIF_32BIT 22
#define IS_IN_COMPAT_CALL(task) ((task)->thread_info.flags >> TIF_32BIT & 1)
#define CALL_NUMBER(registers) ((registers)->syscallno)
#else
#error "say where this processor keeps a call's number"
#endif

/* `pid` must come from BPF_CORE_READ(): Linux 6.1 refuses this sum on a pointer that it tracks. */
static __always_inline const struct upid *upid_at_level(struct pid *pid, uint32_t level)
{
    const char *first = (const char *)pid + bpf_core_field_offset(pid->numbers);

    return (const void *)(first + level * bpf_core_type_size(struct upid));
}

static __always_inline uint32_t number_at_level(struct pid *pid, uint32_t level)
{
    const struct upid *number = upid_at_level(pid, level);

    return level <= BPF_CORE_READ(pid, level) ? BPF_CORE_READ(number, nr) : 0;
}

#endif
