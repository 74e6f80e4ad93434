#include <sonde/host.h>

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void close_quietly(int descriptor)
{
    int error = errno;

    close(descriptor);
    errno = error;
}

static int open_region(const char *name)
{
    char *rest;
    long inherited = strtol(name, &rest, 10);

    if (*name && !*rest)
        return fcntl((int)inherited, F_DUPFD_CLOEXEC, 0);
    return open(name, O_RDWR | O_CLOEXEC | O_NOCTTY);
}

void *sonde_host_region(size_t *size)
{
    const char *name = secure_getenv("SONDE_REGION");
    int descriptor = open_region(name ? name : "");
    if (descriptor < 0)
        return NULL;

    struct stat status;
    void *region = MAP_FAILED;
    if (fstat(descriptor, &status) == 0) {
        *size = (size_t)status.st_size;
        region = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    }
    close_quietly(descriptor);
    return region == MAP_FAILED ? NULL : region;
}

int sonde_host_append(const char *path, const void *bytes, size_t size)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (descriptor < 0)
        return -1;

    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR) {
            close_quietly(descriptor);
            return -1;
        }
        done += written > 0 ? (size_t)written : 0;
    }
    return close(descriptor);
}
