#include "capture/perf_event/running.h"

#include "capture/procfs.h"
#include "decode/perf/sideband_files.h"
#include "os/files.h"
#include "os/text_file.h"
#include "os/time.h"

#include <unistd.h>

#define RECENT_THREADS 256

static char *after_fields(char *text, int count)
{
    for (; count; count--) {
        text += strcspn(text, " ");
        text += strspn(text, " ");
    }
    return text;
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static void add_mapping(struct sideband *sideband, const struct task *task, uint32_t thread,
                        char *line)
{
    char *rest;
    struct mapping mapping = {.start = strtoull(line, &rest, 16)};
    if (*rest != '-' || strlen(after_fields(line, 1)) < 3 || after_fields(line, 1)[2] != 'x')
        return;

    char *path = after_fields(line, 5);
    mapping.end = strtoull(rest + 1, NULL, 16);
    mapping.offset = *path ? strtoull(after_fields(line, 2), NULL, 16) : mapping.start;
    struct module module = {.path = *path ? path : "//anon"};
    uint64_t now = file_identity_date_of(time_now());
    struct file_identity identity = {strtoull(after_fields(line, 4), NULL, 10),
                                     .mapped = {now, now}};
    struct mapped_file *file = sideband_map_for_task(sideband, task, &module, identity, mapping);

    /* This link reaches even a deleted file, but only with privilege. */
    text_replace(&file->other_path,
                 text_format("/proc/%u/map_files/%llx-%llx", thread,
                             (unsigned long long)mapping.start, (unsigned long long)mapping.end));
    if (access(file->other_path, R_OK) != 0)
        text_replace(&file->other_path, text_format("/proc/%u/root%s", thread, path));
}

static bool add_mappings(struct sideband *sideband, pid_t pid, uint32_t thread, bool *has_any,
                         struct error *error)
{
    AUTO_FREE char *text = procfs_read(error, "/proc/%u/maps", thread);

    *has_any = text && *text;
    for (char *cursor = text, *line; text && (line = text_next_line(&cursor));)
        add_mapping(sideband, sideband_task(sideband, (uint32_t)pid, (uint32_t)pid), thread, line);
    return text;
}

bool running_add_process(struct sideband *sideband, pid_t pid, struct error *error)
{
    AUTO_FREE id_list threads = procfs_threads_of(pid);
    vector_each(thread, &threads)
        text_replace(&sideband_task(sideband, (uint32_t)pid, *thread)->name,
                     file_first_line("/proc/%d/task/%u/comm", pid, *thread));

    /* A main thread that has ended has no mappings, though the others run on. */
    bool has_any;
    bool ok = add_mappings(sideband, pid, (uint32_t)pid, &has_any, error);
    for (size_t i = 0; ok && !has_any && i < threads.count; i++)
        add_mappings(sideband, pid, threads.items[i], &has_any, IGNORED_ERROR);
    if (threads.count)
        sideband_task(sideband, (uint32_t)pid, threads.items[0])->space->is_complete = true;
    return ok;
}

/* A thread runs on in the kernel for a moment after the record of its end. */
static const char *name_of_ended(const struct catalog *catalog, const struct task *task)
{
    size_t count = catalog->threads.count;

    /* Once ids have been used again, the recent threads are anywhere in the table. */
    size_t searched = catalog->retired_threads.capacity ? count : MIN(count, RECENT_THREADS);

    for (size_t age = 1; age <= searched; age++) {
        const struct thread *thread = &catalog->threads.items[count - age];
        if (thread->tid == task->tid && thread->name)
            return thread->name;
    }
    return "[exiting]";
}

bool running_meet_task(struct sideband *sideband, struct task *task)
{
    if (!task->pid)
        return false;

    if (!task->space->is_complete) {
        task->space->is_complete = true;
        running_add_process(sideband, (pid_t)task->pid, IGNORED_ERROR);
    }
    if (!task->name)
        task->name = file_first_line("/proc/%u/task/%u/comm", task->pid, task->tid);
    if (!task->name)
        task->name = text_copy(name_of_ended(sideband->catalog, task));
    return true;
}

bool running_add_target(struct sideband *sideband, const struct capture_target *target,
                        struct error *error)
{
    AUTO_FREE id_list processes = capture_target_processes(target);

    /* One that was not named may have ended, or be another user's, as opening its events told. */
    vector_each(process, &processes) {
        bool is_named = id_list_has(&target->pids, *process);
        if (!running_add_process(sideband, (pid_t)*process, is_named ? error : IGNORED_ERROR) &&
            is_named)
            return false;
    }
    return true;
}

struct kernel_module {
    char *path;
    struct mapping mapping;
};

static int compare_modules(const void *left, const void *right)
{
    const struct kernel_module *a = left;
    const struct kernel_module *b = right;

    return COMPARE(a->mapping.start, b->mapping.start);
}

/* NAME SIZE USERS DEPENDENTS STATE ADDRESS. The size includes data, which may lie elsewhere. */
void running_add_modules(struct sideband *sideband, char *text)
{
    AUTO_FREE VECTOR(struct kernel_module) modules = {0};

    for (char *line; (line = text_next_line(&text));) {
        struct mapping mapping = {.start = strtoull(after_fields(line, 5), NULL, 16)};
        mapping.end = mapping.start + strtoull(after_fields(line, 1), NULL, 10);
        if (mapping.start)
            vector_push(&modules,
                        (struct kernel_module){text_format("[%.*s]", (int)strcspn(line, " "), line),
                                               mapping});
    }

    vector_sort(&modules, compare_modules);
    vector_each(module, &modules) {
        sideband_map(sideband, &sideband->kernel, &(struct module){.path = module->path},
                     module->mapping);
        free(module->path);
    }
}

void running_add_kernel(struct sideband *sideband)
{
    sideband_open_kernel(sideband);

    AUTO_FREE char *modules = procfs_read(IGNORED_ERROR, "/proc/modules");
    if (modules)
        running_add_modules(sideband, modules);
}
