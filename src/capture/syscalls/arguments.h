/* `--args` for system calls: what the BPF programs are to copy, and the values that it makes. */
#ifndef CAPTURE_SYSCALLS_ARGUMENTS_H
#define CAPTURE_SYSCALLS_ARGUMENTS_H

#include "capture/syscalls/bpf/layout.h"
#include "symbols/signatures/signature.h"

/* A table for signature_from_table(). */
extern const char *const syscall_signatures[];

/* All zero records none. */
struct syscall_arguments {
    struct signature *signatures[CALL_NUMBERS];
};

/* Chooses the calls that a glob names; an empty one names all. Fails if one names none. */
bool syscall_arguments_choose(struct syscall_arguments *arguments, const text_list *globs,
                              struct tracer_settings *settings, struct error *error);

/* The detail for a RECORD_ARGUMENTS, for the caller to free. */
struct detail *syscall_arguments_decode(const struct syscall_arguments *arguments,
                                        const struct record *record);

void syscall_arguments_free(struct syscall_arguments *arguments);

#endif
