/* What tracing system calls asks of the machine, and which of it is missing. */
#ifndef CAPTURE_SYSCALLS_REQUIREMENTS_H
#define CAPTURE_SYSCALLS_REQUIREMENTS_H

#include "capture/source.h"

struct bpf_support {
    char release[72]; /* the kernel's */
    bool has_bpf;
    bool has_btf;
    bool may_load;  /* CAP_BPF */
    bool may_trace; /* CAP_PERFMON */
    bool is_in_user_namespace;
};

struct bpf_support requirements_survey(void);

/* Rewrites a failure of the tracer as what is missing, if anything is. */
void requirements_explain(const struct bpf_support *support, struct error *error);

/* For `sonde doctor`. */
void requirements_diagnose(finding_list *findings);

#endif
