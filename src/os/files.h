/* Whole reads and writes, and paths. */
#ifndef OS_FILES_H
#define OS_FILES_H

#include "base/bytes.h"

#include <sys/stat.h>
#include <sys/types.h>

/* Before a local descriptor's declaration, closes it when its block is left. It may be -1. */
#define AUTO_CLOSE __attribute__((cleanup(file_close_variable)))

/* Leaves errno as it is. */
void file_close_variable(const int *descriptor);

/* Returns the bytes read, which are fewer only at the end of the file, or -1 with errno set. */
ssize_t file_read_at(int descriptor, void *buffer, size_t size, uint64_t offset);

/* The same, onto the end of a buffer. */
ssize_t file_append_from(byte_buffer *buffer, int descriptor, size_t size, uint64_t offset);

/* Returns false with errno set. */
bool file_write_all(int descriptor, const void *data, size_t size);

/* Appends a file or a pipe of at most `limit` bytes to the buffer. "-" is standard input. */
bool file_load(const char *path, size_t limit, byte_buffer *contents, struct error *error);

/* The first line of a small file, such as one in /proc, for the caller to free; or null. */
PRINTF_LIKE(1) char *file_first_line(const char *path_format, ...);

/* Opens a file so that it can be read at any offset, copying a pipe to a temporary file first. */
int file_open_seekable(const char *path, struct error *error);

/* A private file with no name, in `directory`; -1 with errno set. */
int file_open_nameless(const char *directory);

const char *file_temporary_directory(void);

/* A nameless file there; or -1, with a remedy. */
int file_open_temporary(struct error *error);

/* Whether two looks found the same file, and nothing wrote to it in between. */
bool file_is_unchanged(const struct stat *then, const struct stat *now);

/* What follows the last slash. */
const char *path_base(const char *path);

/* How long a path is without its last name's extension. */
size_t path_stem_length(const char *path);

/* What precedes the last slash, or ".", for the caller to free. */
char *path_directory(const char *path);

/* The file that the shell would run for this command, for the caller to free; or null. */
char *path_of_command(const char *command);

#endif
