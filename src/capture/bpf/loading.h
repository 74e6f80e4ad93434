/* What the loaders of BPF programs share. Include it before a generated skeleton. */
#ifndef CAPTURE_BPF_LOADING_H
#define CAPTURE_BPF_LOADING_H

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdlib.h>

/* Otherwise the analyser sees a leak in the generated code. */
#ifdef __clang_analyzer__
__attribute__((ownership_takes(malloc, 1))) void
free_skeleton(struct bpf_object_skeleton *skeleton);
#define bpf_object__destroy_skeleton free_skeleton
#endif

static inline void loading_choose_log(void)
{
    if (!getenv("SONDE_BPF_LOG"))
        libbpf_set_print(NULL);
}

/* How often the kernel did not run one of the programs, as it was running already. */
static inline uint64_t loading_count_skipped(const struct bpf_object *object)
{
    struct bpf_program *program = NULL;
    uint64_t skipped = 0;

    while ((program = bpf_object__next_program(object, program))) {
        struct bpf_prog_info info = {0};
        if (bpf_program__autoload(program) &&
            bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &(uint32_t){sizeof(info)}) == 0)
            skipped += info.recursion_misses;
    }
    return skipped;
}

#endif
