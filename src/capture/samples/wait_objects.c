#include "capture/samples/wait_objects.h"

#include <sys/syscall.h>

enum wait_object wait_object_of(uint32_t call)
{
    switch (call) {
    case SYS_futex:
        return OBJECT_FUTEX;
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_preadv2:
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_syncfs:
    case SYS_sync_file_range:
    case SYS_fallocate:
    case SYS_ftruncate:
    case SYS_flock:
    case SYS_fcntl:
    case SYS_ioctl:
    case SYS_getdents64:
        return OBJECT_DESCRIPTOR;
    case SYS_openat:
    case SYS_statx:
#ifdef SYS_newfstatat
    case SYS_newfstatat:
#endif
    case SYS_faccessat:
    case SYS_readlinkat:
    case SYS_mkdirat:
    case SYS_unlinkat:
    case SYS_renameat2:
#ifdef SYS_renameat
    case SYS_renameat:
#endif
        return OBJECT_SECOND_PATH;
    case SYS_execve:
    case SYS_truncate:
#ifdef SYS_open
    case SYS_open:
    case SYS_creat:
    case SYS_stat:
    case SYS_lstat:
    case SYS_access:
    case SYS_readlink:
    case SYS_mkdir:
    case SYS_rmdir:
    case SYS_unlink:
    case SYS_rename:
#endif
        return OBJECT_FIRST_PATH;
    default:
        return OBJECT_NONE;
    }
}
