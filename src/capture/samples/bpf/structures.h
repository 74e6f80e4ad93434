/* What only these programs read of the kernel's structures; see capture/bpf/kernel.h. */
#ifndef CAPTURE_SAMPLES_BPF_STRUCTURES_H
#define CAPTURE_SAMPLES_BPF_STRUCTURES_H

#include "capture/bpf/kernel.h"

#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_NOLOAD 0x400

#define S_IFMT 0170000
#define S_IFIFO 0010000
#define S_IFSOCK 0140000

#define CONTEXT_KERNEL ((uint64_t)-128)
#define CONTEXT_USER ((uint64_t)-512)

/* libbpf ignores what follows three underscores in a name. */
struct qstr {
    const char *name;
} RELOCATED;

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
} RELOCATED;

struct vfsmount {
    struct dentry *mnt_root;
} RELOCATED;

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
} RELOCATED;

struct path___kernel {
    struct vfsmount *mnt;
    struct dentry *dentry;
} RELOCATED;

struct inode {
    unsigned short i_mode;
    unsigned long i_ino;
} RELOCATED;

struct file {
    struct path___kernel f_path;
    struct inode *f_inode;
} RELOCATED;

struct fdtable {
    unsigned max_fds;
    struct file **fd;
} RELOCATED;

struct files_struct {
    struct fdtable *fdt;
} RELOCATED;

struct kernfs_node {
    uint64_t id;
} RELOCATED;

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
} RELOCATED;

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
} RELOCATED;

struct css_set {
    struct cgroup *dfl_cgrp;
} RELOCATED;

struct task_struct___watched {
    unsigned __state; /* NOLINT(bugprone-reserved-identifier): the kernel's name */
    int pid;
    void *stack;
    struct mm_struct *mm;
    struct files_struct *files;
    struct css_set *cgroups;
    uint64_t self_exec_id;
} RELOCATED;

#define WATCHED(task) ((const struct task_struct___watched *)(task))

/* A thread's saved registers start with these words, which are part of the kernel's ABI. */
#if defined(HOST_x86_64)
#define REGISTER_WORDS 21
#define FRAME_POINTER_WORD 4
#define SECOND_ARGUMENT_WORD 13
#define FIRST_ARGUMENT_WORD 14
#define PC_WORD 16
#define MODE_WORD 17
#define STACK_POINTER_WORD 19
#define LINK_REGISTER(words) 0
#define IS_USER_MODE(words) ((words)[MODE_WORD] & 3)
#define IS_32_BIT(words) (((words)[MODE_WORD] & 0xffff) != 0x33)
#define WITHOUT_SIGNATURE(address) (address)

/* The words, in the order of perf's numbers. */
#define PERF_REGISTERS                                           \
    {                                                            \
        10, 5, 11, 12, 13, 14, 4, 19, 16, 9, 8, 7, 6, 3, 2, 1, 0 \
    }
#else
#define REGISTER_WORDS 34
#define FIRST_ARGUMENT_WORD 0 /* until the call returns */
#define SECOND_ARGUMENT_WORD 1
#define FRAME_POINTER_WORD 29
#define STACK_POINTER_WORD 31
#define PC_WORD 32
#define MODE_WORD 33
#define LINK_REGISTER(words) ((words)[30])
#define IS_USER_MODE(words) (((words)[MODE_WORD] & 0xf) == 0)
#define IS_32_BIT(words) ((words)[MODE_WORD] & 0x10)
#define WITHOUT_SIGNATURE(address) ((address) & ((1ULL << 48) - 1))

#define PERF_REGISTERS                                                                            \
    {                                                                                             \
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, \
            25, 26, 27, 28, 29, 30, 31, 32                                                        \
    }
#endif

/* The context of a perf event's program, as <linux/bpf_perf_event.h> has it for this processor. */
struct sample_context {
    uint64_t words[REGISTER_WORDS];
    uint64_t period;
};

#endif
