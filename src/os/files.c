#include "os/files.h"

#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define COPY_SIZE 65536

void file_close_variable(const int *descriptor)
{
    int number = errno;

    if (*descriptor >= 0)
        close(*descriptor);
    errno = number;
}

ssize_t file_read_at(int descriptor, void *buffer, size_t size, uint64_t offset)
{
    size_t done = 0;

    while (done < size) {
        ssize_t got = pread(descriptor, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        done += got > 0 ? (size_t)got : 0;
    }
    return (ssize_t)done;
}

ssize_t file_append_from(byte_buffer *buffer, int descriptor, size_t size, uint64_t offset)
{
    vector_reserve(buffer, size + 1);
    ssize_t got = file_read_at(descriptor, buffer->items + buffer->count, size, offset);
    buffer->count += (size_t)MAX(got, 0);
    return got;
}

bool file_write_all(int descriptor, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = write(descriptor, (const char *)data + done, size - done);
        if (put < 0 && errno != EINTR)
            return false;
        done += put > 0 ? (size_t)put : 0;
    }
    return true;
}

static int open_input(const char *path, struct error *error)
{
    bool is_standard = strcmp(path, "-") == 0;
    int descriptor =
        is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        error_set_system(error, "cannot open %s", path);
    return descriptor;
}

bool file_load(const char *path, size_t limit, byte_buffer *contents, struct error *error)
{
    AUTO_CLOSE int descriptor = open_input(path, error);
    if (descriptor < 0)
        return false;

    ssize_t got;
    do {
        vector_reserve(contents, COPY_SIZE);
        got = read(descriptor, contents->items + contents->count, COPY_SIZE);
        contents->count += got > 0 ? (size_t)got : 0;
    } while ((got > 0 || (got < 0 && errno == EINTR)) && contents->count <= limit);

    if (got < 0)
        error_set_system(error, "cannot read %s", path);
    else if (got > 0)
        error_set(error, ERROR_LIMIT, "%s is larger than the limit of %s", path,
                  units_size(limit).text);
    return got == 0;
}

char *file_first_line(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    AUTO_FREE char *path = text_format_list(path_format, arguments);
    va_end(arguments);

    char line[512] = "";
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 || read(descriptor, line, sizeof(line) - 1) <= 0)
        return NULL;
    return text_copy_bytes(line, strcspn(line, "\n"));
}

static int spool(int pipe, const char *path, struct error *error)
{
    char block[COPY_SIZE];
    int copy = file_open_nameless(file_temporary_directory());
    ssize_t got = -1;

    while (copy >= 0 && (got = read(pipe, block, sizeof(block))) > 0) {
        if (!file_write_all(copy, block, (size_t)got))
            break;
    }
    if (got == 0)
        return copy;

    error_set_system(error, "cannot copy %s to %s", path, file_temporary_directory());
    error_advise(error, "set TMPDIR to a folder with room, or pass a file");
    if (copy >= 0)
        close(copy);
    return -1;
}

int file_open_seekable(const char *path, struct error *error)
{
    struct stat status = {0};
    int descriptor = open_input(path, error);
    if (descriptor < 0 || (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)))
        return descriptor;

    int copy = -1;
    if (S_ISDIR(status.st_mode))
        error_set(error, ERROR_USAGE, "%s is a folder, not a file", path);
    else if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        error_set(error, ERROR_USAGE, "%s is a terminal or a device, not a file or a pipe", path);
    else
        copy = spool(descriptor, path, error);
    close(descriptor);
    return copy;
}

int file_open_nameless(const char *directory)
{
    int descriptor = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (descriptor >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return descriptor;

    AUTO_FREE char *path = text_format("%s/sonde-XXXXXX", directory);
    descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0)
        unlink(path);
    return descriptor;
}

const char *file_temporary_directory(void)
{
    const char *directory = getenv("TMPDIR");
    return directory && *directory ? directory : "/tmp";
}

int file_open_temporary(struct error *error)
{
    int descriptor = file_open_nameless(file_temporary_directory());

    if (descriptor < 0) {
        error_set_system(error, "cannot make a file in %s", file_temporary_directory());
        error_advise(error, "set TMPDIR to a folder with room");
    }
    return descriptor;
}

bool file_is_unchanged(const struct stat *then, const struct stat *now)
{
    return now->st_dev == then->st_dev && now->st_ino == then->st_ino &&
           now->st_size == then->st_size && now->st_mtim.tv_sec == then->st_mtim.tv_sec &&
           now->st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

size_t path_stem_length(const char *path)
{
    const char *dot = strrchr(path_base(path), '.');

    return dot && dot != path_base(path) ? (size_t)(dot - path) : strlen(path);
}

char *path_directory(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? text_copy_bytes(path, MAX((size_t)(slash - path), 1)) : text_copy(".");
}

char *path_of_command(const char *command)
{
    if (strchr(command, '/'))
        return access(command, X_OK) == 0 ? text_copy(command) : NULL;

    const char *rest = getenv("PATH");
    for (rest = rest ? rest : "/usr/bin:/bin"; *rest; rest += *rest == ':') {
        int length = (int)strcspn(rest, ":");
        char *path = text_format("%.*s/%s", length ? length : 1, length ? rest : ".", command);
        if (access(path, X_OK) == 0)
            return path;
        free(path);
        rest += length;
    }
    return NULL;
}
