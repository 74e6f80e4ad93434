#include "capture/calls/unrecorded_modules.h"

#include "capture/calls/instrumented.h"
#include "capture/procfs.h"
#include "os/time.h"

#include <sys/stat.h>

/* Fewer files without probes than this are worth remembering, as each has to be read. */
#define MANY_FILES 1024

struct loaded_file {
    char *path;
    uint64_t identity; /* 0 if it has no probes */
};

struct module_use {
    const struct loaded_file *file; /* null until it has been loaded */
    uint64_t first_loaded;
    uint64_t latest_exec;
    uint32_t execs;         /* that loaded it */
    uint32_t announcements; /* after an exec */
    bool was_announced;
};

/* The loader and the kernel spell a path differently. */
static uint64_t identity_of(struct unrecorded_modules *unrecorded, const struct module *module)
{
    if (module->build_id.size)
        return string_map_intern(&unrecorded->identities, build_id_hex(&module->build_id).text);

    AUTO_FREE char *real = realpath(module->path, NULL);
    return string_map_intern(&unrecorded->identities, real ? real : module->path);
}

static uint64_t key_of_entry(uint32_t pid, uint64_t identity)
{
    return identity << 32 | pid;
}

static struct module_use *entry_of(struct unrecorded_modules *unrecorded, uint32_t pid,
                                   uint64_t identity)
{
    uint64_t key = key_of_entry(pid, identity);

    if (!map_get(&unrecorded->entries, key))
        map_put(&unrecorded->entries, key, (uintptr_t)memory_new(struct module_use));
    return map_get_pointer(&unrecorded->entries, key);
}

void unrecorded_modules_note_start(struct unrecorded_modules *unrecorded, uint32_t pid,
                                   bool is_exec)
{
    if (is_exec)
        map_put(&unrecorded->execs, pid, ++unrecorded->exec_count);
    else
        map_remove(&unrecorded->execs, pid);
}

static const struct loaded_file *examine(struct unrecorded_modules *unrecorded,
                                         const struct module *module)
{
    struct stat status = {0};
    if (!module->build_id.size)
        stat(module->path, &status);

    uint64_t *slot = string_map_at_format(&unrecorded->files, "%ju %ld %s %s",
                                          (uintmax_t)status.st_ino, status.st_mtim.tv_nsec,
                                          build_id_hex(&module->build_id).text, module->path);
    struct loaded_file *file = (void *)(uintptr_t)*slot;
    if (file)
        return file;

    /* If another file has taken its place since, nothing is known of it. */
    struct module found = {module->path};
    file = memory_new(struct loaded_file);
    if (instrumented_file(module->path, &found.build_id) &&
        (!module->build_id.size || build_id_equal(&module->build_id, &found.build_id)))
        *file = (struct loaded_file){text_copy(module->path), identity_of(unrecorded, &found)};
    *slot = (uintptr_t)file;
    return file;
}

void unrecorded_modules_note_loaded(struct unrecorded_modules *unrecorded, uint32_t pid,
                                    const struct module *module)
{
    const struct loaded_file *file = *module->path == '/' ? examine(unrecorded, module) : NULL;
    if (!file || !file->identity)
        return;

    struct module_use *entry = entry_of(unrecorded, pid, file->identity);
    uint64_t exec = map_get(&unrecorded->execs, pid);
    if (!entry->file)
        entry->first_loaded = time_now();
    entry->file = file;
    entry->execs += exec && exec != entry->latest_exec;
    entry->latest_exec = exec;
}

void unrecorded_modules_note_announced(struct unrecorded_modules *unrecorded, uint32_t pid,
                                       const struct module *module, bool is_forked)
{
    struct module_use *entry = entry_of(unrecorded, pid, identity_of(unrecorded, module));

    entry->was_announced = true;
    entry->announcements += !is_forked;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Announcements from other namespaces of ids cannot be matched with processes, only counted. */
static bool is_excused(const struct unrecorded_modules *unrecorded, const struct module_use *entry,
                       struct map *unmatched)
{
    uint64_t identity = entry->file->identity;
    const struct module_use *foreign =
        map_get_pointer(&unrecorded->entries, key_of_entry(0, identity));
    uint64_t count = map_get(unmatched, identity) + entry->execs - entry->announcements;

    if (count)
        map_put(unmatched, identity, count);
    return foreign && count <= foreign->announcements;
}

text_list unrecorded_modules_absent(const struct unrecorded_modules *unrecorded, uint64_t before)
{
    AUTO_FREE struct map unmatched = {0};
    text_list paths = {0};

    map_each(slot, &unrecorded->entries) {
        const struct module_use *entry = (const void *)(uintptr_t)slot->value;
        if (!entry->file || entry->first_loaded >= before ||
            (entry->was_announced && entry->announcements >= entry->execs))
            continue;

        if (!is_excused(unrecorded, entry, &unmatched) && !text_list_has(&paths, entry->file->path))
            vector_push(&paths, text_copy(entry->file->path));
    }
    vector_sort(&paths, compare_paths);
    return paths;
}

static void forget_plain_files(struct unrecorded_modules *unrecorded)
{
    AUTO_FREE struct map plain = {0};

    vector_each(slot, &unrecorded->files.entries) {
        if (!((const struct loaded_file *)(uintptr_t)slot->value)->identity)
            map_put(&plain, slot->value, true);
    }
    string_map_remove_values(&unrecorded->files, &plain);
    map_each(file, &plain)
        free((void *)(uintptr_t)file->key);
}

void unrecorded_modules_forget_ended(struct unrecorded_modules *unrecorded)
{
    AUTO_FREE struct map execs = procfs_find_ended(&unrecorded->execs);
    AUTO_FREE struct map entries = procfs_find_ended(&unrecorded->entries);

    map_each(process, &execs)
        map_remove(&unrecorded->execs, process->key);
    map_each(slot, &entries) {
        struct module_use *entry = map_get_pointer(&unrecorded->entries, slot->key);
        if (entry->was_announced && entry->announcements >= entry->execs) {
            map_remove(&unrecorded->entries, slot->key);
            free(entry);
        }
    }
    if (unrecorded->files.entries.count > MANY_FILES)
        forget_plain_files(unrecorded);
}

void unrecorded_modules_free(struct unrecorded_modules *unrecorded)
{
    vector_each(slot, &unrecorded->files.entries) {
        struct loaded_file *file = (void *)(uintptr_t)slot->value;
        free(file->path);
        free(file);
    }
    string_map_free(&unrecorded->files);
    string_map_free(&unrecorded->identities);
    map_free_with_values(&unrecorded->entries);
    map_free(&unrecorded->execs);
}
