#include "capture/calls/patching/handover.h"

#include "capture/procfs.h"
#include "os/files.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

struct parcel {
    struct msghdr message;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    char byte;
};

/* For the parcel to lie at that address. */
static struct parcel parcel_at(uint64_t address)
{
    struct parcel parcel = {.data = {(void *)(address + offsetof(struct parcel, byte)), 1}};

    parcel.message.msg_iov = (void *)(address + offsetof(struct parcel, data));
    parcel.message.msg_iovlen = 1;
    parcel.message.msg_control = (void *)(address + offsetof(struct parcel, control));
    parcel.message.msg_controllen = sizeof(parcel.control);
    return parcel;
}

/* Elsewhere, the recorder's id may be another process's. */
static long open_by_path(struct remote_caller *caller, int descriptor, uint64_t scratch)
{
    pid_t tid = caller->thread->tid;
    AUTO_FREE char *path = text_format("/proc/%d/fd/%d", getpid(), descriptor);

    if (procfs_namespace_of(tid, "pid") != procfs_namespace_of(getpid(), "pid") ||
        procfs_namespace_of(tid, "mnt") != procfs_namespace_of(getpid(), "mnt") ||
        !tracee_write(caller->tracee, scratch, path, strlen(path) + 1))
        return -1;
    return remote_call(caller, SYS_openat, (uint64_t)AT_FDCWD, scratch, O_RDWR | O_CLOEXEC);
}

static bool send_from(pid_t pid, int their_end, int descriptor)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
    AUTO_CLOSE int end = process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, their_end, 0);
    struct parcel parcel = parcel_at((uintptr_t)&parcel);

    struct cmsghdr *rights = CMSG_FIRSTHDR(&parcel.message);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof(descriptor));
    memcpy(CMSG_DATA(rights), &descriptor, sizeof(descriptor));
    return end >= 0 && sendmsg(end, &parcel.message, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

static long pass_through_socket(struct remote_caller *caller, int descriptor, uint64_t scratch,
                                struct error *error)
{
    const struct tracee *tracee = caller->tracee;
    struct parcel parcel = parcel_at(scratch);
    int ends[2] = {-1, -1};
    int theirs = -1;

    if (remote_call(caller, SYS_socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, scratch) == 0 &&
        tracee_read(tracee, scratch, ends, sizeof(ends)) &&
        send_from(tracee->pid, ends[0], descriptor) &&
        tracee_write(tracee, scratch, &parcel, sizeof(parcel)) &&
        remote_call(caller, SYS_recvmsg, (uint64_t)ends[1], scratch,
                    MSG_DONTWAIT | MSG_CMSG_CLOEXEC) == 1 &&
        tracee_read(tracee, scratch, &parcel, sizeof(parcel)) && parcel.message.msg_controllen) {
        memcpy(&theirs, parcel.control + CMSG_LEN(0), sizeof(theirs));
    } else {
        error_set_system(error, "cannot pass the buffer to process %d", tracee->pid);
        error_advise(error, "across users or namespaces, that needs Linux 5.6 and CAP_SYS_PTRACE");
    }

    for (size_t i = 0; i < COUNT_OF(ends) && ends[i] >= 0; i++)
        remote_call(caller, SYS_close, (uint64_t)ends[i]);
    return theirs;
}

long handover_file(struct remote_caller *caller, int descriptor, uint64_t scratch,
                   struct error *error)
{
    long theirs = open_by_path(caller, descriptor, scratch);

    return theirs >= 0 ? theirs : pass_through_socket(caller, descriptor, scratch, error);
}
