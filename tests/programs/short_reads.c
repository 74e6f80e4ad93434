/*
 * To preload. Each read of a file, a pipe or a stream socket returns less than it might have, by an
 * amount that keeps changing. At the end, the file short-reads says how often that happened.
 */
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

static _Atomic unsigned long shortened;

/* The kernel's own files and packets are whole or nothing. */
static int may_be_split(int descriptor)
{
    struct statfs system;
    struct stat status;
    int type;

    if (fstat(descriptor, &status) != 0 || fstatfs(descriptor, &system) != 0)
        return 0;
    if (getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) == 0)
        return type == SOCK_STREAM;
    return S_ISFIFO(status.st_mode) ||
           (S_ISREG(status.st_mode) && system.f_type != PROC_SUPER_MAGIC &&
            system.f_type != SYSFS_MAGIC);
}

static size_t shorten(int descriptor, size_t size)
{
    static const size_t sizes[] = {1, 2, 7, 3, 61, 1, 509, 5, 4093};

    if (size <= sizeof(long) || !may_be_split(descriptor))
        return size;

    size_t most = sizes[shortened++ % (sizeof(sizes) / sizeof(*sizes))];
    return most < size ? most : size - 1;
}

ssize_t read(int descriptor, void *buffer, size_t size)
{
    return syscall(SYS_read, descriptor, buffer, shorten(descriptor, size));
}

ssize_t pread64(int descriptor, void *buffer, size_t size, off64_t offset)
{
    return syscall(SYS_pread64, descriptor, buffer, shorten(descriptor, size), offset);
}

ssize_t recv(int descriptor, void *buffer, size_t size, int flags)
{
    return syscall(SYS_recvfrom, descriptor, buffer, shorten(descriptor, size), flags, NULL, NULL);
}

__attribute__((destructor)) static void report(void)
{
    int file = open("short-reads", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    dprintf(file, "%lu\n", shortened);
    close(file);
}
