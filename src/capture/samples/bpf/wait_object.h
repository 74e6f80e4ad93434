/* What a thread that blocks in a system call is waiting for: a futex, or a file. */
#ifndef CAPTURE_SAMPLES_BPF_WAIT_OBJECT_H
#define CAPTURE_SAMPLES_BPF_WAIT_OBJECT_H

#include "capture/samples/bpf/unwinder.h"

#define MOST_PATH_PARTS 24
#define LONGEST_PART 256

/* Appends one part of a path, and moves `pc` to its folder; 0 at the root. `link` is the mount. */
__noinline int add_path_part(void)
{
    struct workbench *bench = bench_of(SIGHTING_SWITCH);
    if (!bench)
        return 0;

    struct dentry *entry = (struct dentry *)bench->pc;
    struct mount *mount = (struct mount *)bench->link;
    struct mount *outer = BPF_CORE_READ(mount, mnt_parent);
    struct dentry *parent = BPF_CORE_READ(entry, d_parent);
    if (entry == BPF_CORE_READ(mount, mnt.mnt_root)) {
        bench->pc = outer == mount ? 0 : (uint64_t)BPF_CORE_READ(mount, mnt_mountpoint);
        bench->link = (uint64_t)outer;

        /* An empty part stands for the root. */
        if (!bench->pc)
            ((char *)bench->words)[bench->sighting.size++ % MOST_NAME_BYTES] = '\0';
        return 0;
    }

    char *end = (char *)bench->words + bench->sighting.size % MOST_NAME_BYTES;
    long size = bpf_probe_read_kernel_str(end, LONGEST_PART, BPF_CORE_READ(entry, d_name.name));
    bench->sighting.size += size > 0 ? size : 0;
    bench->pc = parent == entry || bench->sighting.size >= MOST_NAME_BYTES ? 0 : (uint64_t)parent;
    return 0;
}

static __always_inline void name_descriptor(struct workbench *bench, struct task_struct *task,
                                            uint32_t descriptor)
{
    const struct fdtable *table = WATCHED(task)->files->fdt;
    struct file *file = NULL;
    if (descriptor >= table->max_fds ||
        bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + descriptor) != 0)
        return;

    struct inode *inode = BPF_CORE_READ(file, f_inode);
    struct dentry *entry = BPF_CORE_READ(file, f_path.dentry);
    unsigned kind = BPF_CORE_READ(inode, i_mode) & S_IFMT;
    if (kind == S_IFSOCK || (kind == S_IFIFO && BPF_CORE_READ(entry, d_parent) == entry)) {
        bench->sighting.object = kind == S_IFSOCK ? OBJECT_SOCKET : OBJECT_PIPE;
        bench->sighting.value = BPF_CORE_READ(inode, i_ino);
        return;
    }

    bench->sighting.flags |= SEEN_FROM_LEAF;
    bench->pc = (uint64_t)entry;
    bench->link =
        (uint64_t)BPF_CORE_READ(file, f_path.mnt) - bpf_core_field_offset(struct mount, mnt);
#pragma nounroll
    for (uint32_t part = 0; part < MOST_PATH_PARTS && bench->pc; part++)
        add_path_part();
}

/* Sets the sighting's object and value, or else its size, with a name in the bench's words. */
__noinline int find_wait_object(uint32_t object)
{
    struct workbench *bench = bench_of(SIGHTING_SWITCH);
    if (!bench)
        return 0;

    uint64_t argument =
        bench->registers[object == OBJECT_SECOND_PATH ? SECOND_ARGUMENT_WORD : FIRST_ARGUMENT_WORD];
    if (object == OBJECT_FUTEX) {
        bench->sighting.object = OBJECT_FUTEX;
        bench->sighting.value = argument;
    } else if (object == OBJECT_DESCRIPTOR) {
        name_descriptor(bench, bpf_get_current_task_btf(), argument);
    } else {
        long size = bpf_probe_read_user_str(bench->words, MOST_NAME_BYTES, (const void *)argument);
        bench->sighting.size = size > 0 ? size : 0;
    }
    return 0;
}

#endif
