#include "push/spool.h"

#include "os/files.h"
#include "os/outfile.h"
#include "os/time.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROFILE_SUFFIX ".pb.gz"
#define QUERY_SUFFIX ".query"
#define LARGEST_FILE (256 * MEBIBYTE)
#define SHORTEST_WAIT (10 * SECOND)

bool spool_open(struct spool *spool, const char *path, bool may_create, struct error *error)
{
    struct safe_path resolved;
    struct stat status = {0};
    if (!safe_path_follow(&resolved, path, error))
        return false;

    bool is_there =
        !may_create || mkdirat(resolved.folder, resolved.name, 0700) == 0 || errno == EEXIST;
    int folder = is_there ? openat(resolved.folder, resolved.name,
                                   O_RDONLY | O_DIRECTORY | O_CLOEXEC | resolved.nofollow)
                          : -1;
    bool ok = (folder >= 0 && fstat(folder, &status) == 0) ||
              error_set_system(error, "cannot open the folder %s", path);
    safe_path_free(&resolved);

    /* Whoever can write to it could have anything sent with our token. */
    if (ok && safe_path_is_foreign(status.st_uid))
        ok = error_set(error, ERROR_PERMISSION, "the folder %s belongs to another user", path);
    if (ok)
        *spool = (struct spool){text_copy(path), folder};
    else
        file_close_variable(&folder);
    return ok;
}

static bool put_file(const struct spool *spool, const char *name, const char *suffix,
                     struct bytes contents, struct error *error)
{
    AUTO_FREE char *path = text_format("%s/%s%s", spool->path, name, suffix);
    struct outfile file;

    bool ok = outfile_open(&file, path, OUTFILE_PRIVATE, error) &&
              (file_write_all(file.descriptor, contents.next, bytes_left(&contents)) ||
               error_set_system(error, "cannot write %s", path)) &&
              outfile_publish(&file, false, error);
    outfile_close(&file);
    return ok;
}

/* Another thread may be using the descriptor, so it keeps its number. */
static bool restore_folder(const struct spool *spool, struct error *error)
{
    struct spool fresh;
    if (!spool_open(&fresh, spool->path, true, error))
        return false;

    bool ok = dup3(fresh.folder, spool->folder, O_CLOEXEC) >= 0 ||
              error_set_system(error, "cannot open the folder %s", spool->path);
    spool_close(&fresh, false);
    return ok;
}

/* The query goes first, so a profile is never without one, and is never the older of the two. */
bool spool_add(const struct spool *spool, const char *name, const char *query, struct bytes profile,
               struct error *error)
{
    return restore_folder(spool, error) &&
           put_file(spool, name, QUERY_SUFFIX, bytes_over(query, strlen(query)), error) &&
           put_file(spool, name, PROFILE_SUFFIX, profile, error);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

text_list spool_list(const struct spool *spool)
{
    DIR *folder = fdopendir(openat(spool->folder, ".", O_RDONLY | O_CLOEXEC));
    text_list names = {0};

    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        size_t length = strlen(entry->d_name);
        size_t stem = length - MIN(length, strlen(PROFILE_SUFFIX));
        if (stem && strcmp(entry->d_name + stem, PROFILE_SUFFIX) == 0)
            vector_push(&names, text_copy_bytes(entry->d_name, stem));
    }
    if (folder)
        closedir(folder);
    vector_sort(&names, compare_names);
    return names;
}

static uint64_t changed_at(const struct spool *spool, const char *name, const char *suffix)
{
    AUTO_FREE char *file = text_format("%s%s", name, suffix);
    struct stat status;

    return fstatat(spool->folder, file, &status, AT_SYMLINK_NOFOLLOW) == 0
               ? time_of_timespec(status.st_mtim)
               : 0;
}

/* The time of the last refusal is kept as the query's time of change, so it outlasts a restart. */
bool spool_is_due(const struct spool *spool, const char *name)
{
    uint64_t made = changed_at(spool, name, PROFILE_SUFFIX);
    uint64_t refused = changed_at(spool, name, QUERY_SUFFIX);

    return refused &&
           (refused <= made || time_of_day() >= refused + MAX(refused - made, SHORTEST_WAIT));
}

static void note_refusal(const struct spool *spool, const char *name, const char *query_file)
{
    uint64_t time = MAX(time_of_day(), changed_at(spool, name, PROFILE_SUFFIX) + SECOND);
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                               {(time_t)(time / SECOND), (long)(time % SECOND)}};

    utimensat(spool->folder, query_file, times, AT_SYMLINK_NOFOLLOW);
}

static int open_file(const struct spool *spool, const char *file)
{
    return openat(spool->folder, file, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

static bool load_file(int descriptor, byte_buffer *contents)
{
    struct stat status;

    return descriptor >= 0 && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_size > 0 && (uint64_t)status.st_size <= LARGEST_FILE &&
           file_append_from(contents, descriptor, (size_t)status.st_size, 0) == status.st_size;
}

/* Makes it a text. An editor may have added a newline. */
static bool check_query(byte_buffer *query)
{
    while (query->count && isspace(*vector_last(query)))
        query->count--;
    vector_each(character, query) {
        if (!isgraph(*character) || *character == '#')
            return false;
    }
    vector_push(query, '\0');
    return true;
}

static bool is_taken(int profile)
{
    struct stat status;

    if (profile < 0)
        return errno == ENOENT;
    return (flock(profile, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
           (fstat(profile, &status) == 0 && !status.st_nlink);
}

enum push_outcome spool_send(const struct spool *spool, const char *name, struct pyroscope *server,
                             const _Atomic uint64_t *deadline, struct error *error)
{
    AUTO_FREE char *profile_file = text_format("%s" PROFILE_SUFFIX, name);
    AUTO_FREE char *query_file = text_format("%s" QUERY_SUFFIX, name);
    AUTO_FREE byte_buffer profile = {0};
    AUTO_FREE byte_buffer query = {0};
    AUTO_CLOSE int profile_descriptor = open_file(spool, profile_file);
    if (is_taken(profile_descriptor))
        return PUSH_SKIPPED;

    AUTO_CLOSE int query_descriptor = open_file(spool, query_file);
    enum push_outcome outcome = PUSH_REFUSED;
    if (load_file(profile_descriptor, &profile) && load_file(query_descriptor, &query) &&
        check_query(&query))
        outcome =
            pyroscope_send(server, (char *)query.items, buffer_bytes(&profile), deadline, error);
    else
        error_set(error, ERROR_MALFORMED, "it or its %s file is missing or damaged", QUERY_SUFFIX);

    if (outcome == PUSH_REFUSED) {
        error_prefix(error, "%s/%s", spool->path, profile_file);
        note_refusal(spool, name, query_file);
    }
    if (outcome != PUSH_ACCEPTED)
        return outcome;

    if (unlinkat(spool->folder, profile_file, 0) != 0 && errno != ENOENT) {
        error_set_system(error, "%s/%s was pushed, but cannot be deleted", spool->path,
                         profile_file);
        return PUSH_FAILED;
    }
    unlinkat(spool->folder, query_file, 0);
    return PUSH_ACCEPTED;
}

void spool_close(struct spool *spool, bool removes_if_empty)
{
    if (!spool->path)
        return;

    if (removes_if_empty)
        rmdir(spool->path);
    close(spool->folder);
    free(spool->path);
    *spool = (struct spool){0};
}
