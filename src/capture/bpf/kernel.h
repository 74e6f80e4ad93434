/*
 * The few members of the kernel's structures that are read. libbpf finds their offsets in the
 * running kernel's BTF, so the build needs none.
 */
#ifndef CAPTURE_BPF_KERNEL_H
#define CAPTURE_BPF_KERNEL_H

#include <linux/bpf.h>
#include <stdbool.h>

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

#endif
