#include "capture/syscalls/requirements.h"

#include "capture/syscalls/bpf_tracer.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define OLDEST_KERNEL "5.13"            /* the first to give tracing programs task storage */
#define FIRST_USER_NAMESPACE 0xeffffffd /* PROC_USER_INIT_INO */

static bool has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

struct bpf_support requirements_survey(void)
{
    struct utsname system = {0};
    struct stat status;
    struct bpf_support support = {
        .has_bpf = syscall(SYS_bpf, -1, NULL, 0) == 0 || errno != ENOSYS,
        .has_btf = access(BTF_PATH, R_OK) == 0,
        .may_load = has_capability(CAP_BPF) || has_capability(CAP_SYS_ADMIN),
        .may_trace = has_capability(CAP_PERFMON) || has_capability(CAP_SYS_ADMIN),
        .is_in_user_namespace =
            stat("/proc/self/ns/user", &status) == 0 && status.st_ino != FIRST_USER_NAMESPACE,
    };

    uname(&system);
    snprintf(support.release, sizeof(support.release), "%s", system.release);
    return support;
}

/* Each check leaves what it found as the error's cause, even if that is good. */
static bool check_kernel(const struct bpf_support *support, struct error *error)
{
    if (strverscmp(support->release, OLDEST_KERNEL) < 0) {
        error_set(error, ERROR_UNSUPPORTED,
                  "Linux %s is too old: BPF tracers have task storage from " OLDEST_KERNEL,
                  support->release);
        return error_advise(error, "boot a newer kernel");
    }
    if (!support->has_bpf) {
        error_set(error, ERROR_UNSUPPORTED,
                  "Linux %s has no bpf system call, or a sandbox hides it", support->release);
        return error_advise(error, "use a kernel with CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS");
    }
    error_set(error, ERROR_NONE, "Linux %s", support->release);
    return true;
}

static bool check_btf(const struct bpf_support *support, struct error *error)
{
    error_set(error, support->has_btf ? ERROR_NONE : ERROR_UNSUPPORTED,
              support->has_btf ? "%s" : "the kernel's BTF is not at %s", BTF_PATH);
    return support->has_btf ||
           error_advise(error, "mount /sys, or use a kernel with CONFIG_DEBUG_INFO_BTF");
}

static bool check_privilege(const struct bpf_support *support, struct error *error)
{
    if (support->is_in_user_namespace) {
        error_set(error, ERROR_PERMISSION,
                  "sonde is in a user namespace, whose capabilities do not count for BPF");
        return error_advise(error, "run it as root outside, with -p for a process inside");
    }
    if (!support->may_load || !support->may_trace) {
        error_set(error, ERROR_PERMISSION,
                  "tracing system calls needs CAP_BPF and CAP_PERFMON, and sonde lacks %s",
                  support->may_load    ? "CAP_PERFMON"
                  : support->may_trace ? "CAP_BPF"
                                       : "both");
        return error_advise(error,
                            "use sudo; `record --run-as USER` keeps the command unprivileged");
    }
    error_set(error, ERROR_NONE, "CAP_BPF and CAP_PERFMON");
    return true;
}

static const struct requirement {
    const char *subject;
    bool (*check)(const struct bpf_support *support, struct error *error);
} requirements[] = {
    {"kernel", check_kernel},
    {"BTF", check_btf},
    {"privilege", check_privilege},
};

void requirements_explain(const struct bpf_support *support, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(requirements); i++) {
        struct error lack;
        if (!requirements[i].check(support, &lack)) {
            *error = lack;
            return;
        }
    }

    if (error->code == ERROR_PERMISSION)
        error_advise(error, "seccomp, lockdown or a security module may forbid BPF here; "
                            "SONDE_BPF_LOG=1 shows libbpf's log");
    else
        error_advise(error, "SONDE_BPF_LOG=1 shows whether its verifier or JIT objects, or it "
                            "lacks CONFIG_BPF_EVENTS or CONFIG_FTRACE_SYSCALLS");
}

static void add_finding(finding_list *findings, enum verdict verdict, const char *subject,
                        const struct error *error)
{
    finding_add(findings, verdict, subject, text_copy(error->cause),
                verdict == VERDICT_GOOD ? NULL : error->remedy);
}

/* The trial has the last word: a vendor's kernel may do more than its version says. */
void requirements_diagnose(finding_list *findings)
{
    struct bpf_support support = requirements_survey();
    struct error trial;
    struct bpf_tracer *tracer =
        bpf_tracer_open(&(struct tracer_settings){0}, (uint64_t)sysconf(_SC_PAGESIZE), &trial);
    bool is_explained = false;

    for (size_t i = 0; i < COUNT_OF(requirements); i++) {
        struct error found;
        bool is_met = requirements[i].check(&support, &found);
        add_finding(findings,
                    is_met   ? VERDICT_GOOD
                    : tracer ? VERDICT_LIMITED
                             : VERDICT_BAD,
                    requirements[i].subject, &found);
        is_explained =
            is_explained || (!tracer && !is_met && !trial.number && found.code == trial.code);
    }

    if (tracer) {
        struct bpf_tracer_cost cost = bpf_tracer_cost(tracer);
        error_set(&trial, ERROR_NONE,
                  "adds %.0f ns to a call, %.0f ns of it inside the measured time",
                  cost.inside + cost.outside, cost.inside);
    }
    if (!is_explained)
        add_finding(findings, tracer ? VERDICT_GOOD : VERDICT_BAD, "tracer", &trial);
    bpf_tracer_close(tracer);
}
