/* The floor: a BPF program that does nothing on each system-call tracepoint, until input ends. */
#include <bpf/bpf.h>
#include <stdio.h>

static bool attach(const char *tracepoint)
{
    static const struct bpf_insn nothing[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
        {.code = BPF_JMP | BPF_EXIT},
    };
    int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "nothing", "MIT", nothing, 2, NULL);

    return program >= 0 && bpf_raw_tracepoint_open(tracepoint, program) >= 0;
}

int main(void)
{
    if (!attach("sys_enter") || !attach("sys_exit")) {
        perror("empty_bpf");
        return 1;
    }

    puts("attached");
    fflush(stdout);
    return getchar() != EOF;
}
