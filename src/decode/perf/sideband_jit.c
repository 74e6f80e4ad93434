#include "decode/perf/sideband_jit.h"

#include "decode/perf/jit_files.h"
#include "model/event.h"
#include "os/files.h"
#include "os/time.h"
#include "symbols/jit_code.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_SIZE MEBIBYTE
#define LARGEST_FILE (4096 * MEBIBYTE)
#define MOST_AWAITED 200000
#define MOST_ANCESTORS 16
#define NOTABLE_PERCENT 1

/* A jitdump comes first, since it has times. */
enum jit_format {
    JIT_DUMP,
    JIT_MAP,
    JIT_FORMATS
};

struct jit_file {
    char *path;     /* as the process sees it; or null */
    int descriptor; /* -1 until it is found */
    uint64_t offset;
    struct jit_code code;
};

/* An address that had no name when it was sampled. */
struct awaited_address {
    uint64_t address;
    uint32_t function;
    struct time_range used;
    uint64_t uses;
};

struct jit_process {
    uint32_t pid;
    uint64_t started; /* as its address space has it */
    struct jit_writer writer;
    struct jit_file files[JIT_FORMATS];
    uint64_t read_until; /* the files have been read as they were at this time; 0 if never */

    VECTOR(struct awaited_address) awaited;
    struct map awaited_by_address;

    struct jit_process *parent; /* or null */
    uint64_t forked;
    unsigned ancestors;
    size_t users;
};

bool sideband_jit_is_anonymous(const char *path)
{
    static const char *const prefixes[] = {"//anon",    "[anon",          "[heap]",  "[stack",
                                           "/dev/zero", "/anon_hugepage", "/memfd:", "/SYSV"};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (text_after(path, prefixes[i]))
            return true;
    }
    return false;
}

static struct jit_process *process_of(const struct task *task)
{
    struct address_space *space = task->space;

    if (!space->jit) {
        space->jit = memory_new(struct jit_process);
        *space->jit = (struct jit_process){task->pid, space->started, .users = 1};
        for (int i = 0; i < JIT_FORMATS; i++)
            space->jit->files[i].descriptor = -1;
    }
    return space->jit;
}

void sideband_jit_release(struct jit_process *process)
{
    while (process && !--process->users) {
        struct jit_process *parent = process->parent;

        for (int i = 0; i < JIT_FORMATS; i++) {
            file_close_variable(&process->files[i].descriptor);
            free(process->files[i].path);
            jit_code_free(&process->files[i].code);
        }
        vector_free(&process->awaited);
        map_free(&process->awaited_by_address);
        free(process);
        process = parent;
    }
}

void sideband_jit_inherit(const struct task *child, const struct task *parent, uint64_t time)
{
    struct jit_process *inherited = parent->space->jit;

    sideband_jit_release(child->space->jit);
    child->space->jit = NULL;
    if (!inherited)
        return;

    struct jit_process *process = process_of(child);
    if (inherited->ancestors < MOST_ANCESTORS) {
        process->parent = inherited;
        process->forked = time;
        process->ancestors = inherited->ancestors + 1;
        inherited->users++;
    }
}

static void find_writer(const struct sideband *sideband, struct jit_process *process)
{
    struct time_range dates =
        sideband->header ? sideband->header->recorded
                         : (struct time_range){file_identity_date_of(process->started), UINT64_MAX};

    process->writer = jit_writer_find(process->pid, process->started ? dates.start : 0, dates.end);
    process->files[JIT_MAP].path = text_format("/tmp/perf-%u.map", process->writer.own_pid);
}

static bool open_file(struct sideband *sideband, struct jit_process *process, struct jit_file *file)
{
    struct error error;

    file->descriptor =
        jit_file_open(&process->writer, sideband->images->search.sysroot, file->path, &error);

    /* A live process may yet write over a file that an earlier one left. */
    bool is_final = sideband->header || sideband->jit.is_settling;
    if (file->descriptor < 0 && error.code != ERROR_NOT_FOUND && is_final)
        diagnostics_warn(diagnostics_of(sideband->catalog), "jit-file-unused",
                         "{path} {reason}, so it gave no names to JIT code; if it is the right "
                         "file, put a copy at that path under a folder, and pass that as --sysroot",
                         file->path, error.cause);
    return file->descriptor >= 0;
}

static bool is_monotonic(const struct sideband *sideband)
{
    const struct perf_header *header = sideband->header;

    return !header || (header->events.count && header->events.items[0]->use_clockid &&
                       header->events.items[0]->clockid == CLOCK_MONOTONIC &&
                       header->events.items[0]->sample_type & PERF_SAMPLE_TIME);
}

static void read_file(struct sideband *sideband, struct jit_file *file, enum jit_format format,
                      struct time_range written)
{
    AUTO_FREE byte_buffer chunk = {0};
    struct stat status;
    if (file->code.fault || fstat(file->descriptor, &status) != 0)
        return;

    /* A map may be written anew. */
    uint64_t size = (uint64_t)status.st_size;
    if (format == JIT_MAP && size < file->offset)
        file->offset = 0;
    if (size > LARGEST_FILE)
        file->code.fault = "is larger than 4 GiB";

    for (uint64_t taken = 1; taken && file->offset < size && !file->code.fault;) {
        chunk.count = 0;
        file_append_from(&chunk, file->descriptor, MIN(size - file->offset, READ_SIZE),
                         file->offset);
        taken = format == JIT_MAP ? jit_code_take_map(&file->code, buffer_bytes(&chunk), written)
                                  : jit_code_take_dump(&file->code, buffer_bytes(&chunk), written,
                                                       is_monotonic(sideband));
        file->offset += taken;
    }
    if (file->code.fault)
        diagnostics_warn(diagnostics_of(sideband->catalog), "jit-file-unused",
                         "{path} {reason}, so some JIT code may have no names", file->path,
                         file->code.fault);
}

/* A live process's are read once for each round of samples, and a perf.data's only once. */
static void read_files(struct sideband *sideband, struct jit_process *process, uint64_t time)
{
    if (process->read_until && time <= process->read_until)
        return;
    if (!process->files[JIT_MAP].path)
        find_writer(sideband, process);

    struct time_range written = {process->read_until, sideband->header ? UINT64_MAX : time_now()};
    process->read_until = written.end;
    for (enum jit_format format = 0; format < JIT_FORMATS; format++) {
        struct jit_file *file = &process->files[format];
        if (file->path && (file->descriptor >= 0 || open_file(sideband, process, file)))
            read_file(sideband, file, format, written);
    }
}

/* A compiler maps its jitdump for no other reason than to say where it is. */
void sideband_jit_note_mapping(struct sideband *sideband, const struct task *task, const char *path)
{
    bool is_dump = fnmatch("jit-[0-9]*.dump", path_base(path), 0) == 0;
    if (!sideband->jit.is_wanted || !(is_dump || sideband_jit_is_anonymous(path)))
        return;

    struct jit_process *process = process_of(task);
    struct jit_file *dump = &process->files[JIT_DUMP];
    bool is_new = is_dump && !dump->path;
    if (is_new)
        dump->path = text_copy(path);

    /* A container's files can be reached only while it runs. */
    if (!sideband->header)
        read_files(sideband, process, is_new ? UINT64_MAX : sideband->time);
    else if (is_new)
        process->read_until = 0;
}

static struct jit_name find_name(struct sideband *sideband, struct jit_process *process,
                                 uint64_t address, uint64_t time)
{
    for (; process; time = MIN(time, process->forked), process = process->parent) {
        read_files(sideband, process, time);
        for (int i = 0; i < JIT_FORMATS; i++) {
            struct jit_code *code = &process->files[i].code;
            struct jit_name found = sideband->jit.is_settling
                                        ? jit_code_find_late(code, address, time)
                                        : jit_code_find(code, address, time);
            if (found.name)
                return found;
        }
    }
    return (struct jit_name){0};
}

static uint32_t module_of_code(struct sideband *sideband)
{
    return symbolizer_module_of_image(sideband->symbolizer,
                                      &(struct module){.path = JIT_MODULE_PATH}, NULL);
}

static bool has_room(const struct sideband *sideband)
{
    return sideband->catalog->functions.count + 1 < MOST_FUNCTIONS;
}

/* Code that is moved, or compiled again, stays one function. */
static uint32_t function_named(struct sideband *sideband, const char *name)
{
    uint64_t *known = string_map_at(&sideband->jit.functions, name);

    if (!*known && has_room(sideband))
        *known =
            1 + (uint64_t)catalog_add_function(
                    sideband->catalog, &(struct function){(char *)name, module_of_code(sideband)});
    return *known ? (uint32_t)*known - 1 : symbolizer_label(sideband->symbolizer, "[unknown]");
}

static bool await_name(struct sideband *sideband, struct jit_process *process,
                       const struct mapped_file *file, struct named_address *named)
{
    if (!map_get(&process->awaited_by_address, named->address)) {
        if (sideband->jit.awaited >= MOST_AWAITED || !has_room(sideband))
            return false;

        struct function function = {.module = file->id, .address = named->address};
        struct awaited_address awaited = {named->address,
                                          catalog_add_function(sideband->catalog, &function),
                                          .used.start = sideband->time};
        map_put(&process->awaited_by_address, named->address,
                1 + vector_push(&process->awaited, awaited));
        sideband->jit.awaited++;
    }

    struct awaited_address *awaited =
        &process->awaited.items[map_get(&process->awaited_by_address, named->address) - 1];
    awaited->used.end = sideband->time;
    awaited->uses++;
    named->function = awaited->function;
    named->offset = 0;
    return true;
}

bool sideband_jit_name(struct sideband *sideband, struct jit_process *process,
                       const struct mapped_file *file, struct named_address *named)
{
    struct jit_name found = find_name(sideband, process, named->address, sideband->time);

    sideband->jit.uses++;
    if (!found.name)
        return !sideband->header && await_name(sideband, process, file, named);

    sideband->jit.doubtful += found.is_doubtful;
    named->function = function_named(sideband, found.name);
    named->offset = NO_OFFSET;
    return true;
}

void sideband_jit_settle(struct sideband *sideband, struct jit_process *process)
{
    if (!process || sideband->header)
        return;

    sideband->jit.is_settling = true;
    read_files(sideband, process, UINT64_MAX);
    vector_each(awaited, &process->awaited) {
        struct jit_name first = find_name(sideband, process, awaited->address, awaited->used.start);
        struct jit_name last = find_name(sideband, process, awaited->address, awaited->used.end);
        if (!last.name)
            continue;

        if (last.is_doubtful || first.name != last.name)
            sideband->jit.doubtful += awaited->uses;
        catalog_name_function(sideband->catalog, awaited->function, last.name,
                              module_of_code(sideband));
    }
    sideband->jit.is_settling = false;

    sideband->jit.awaited -= process->awaited.count;
    vector_free(&process->awaited);
    map_free(&process->awaited_by_address);
    for (int i = 0; i < JIT_FORMATS; i++) {
        sideband->jit.doubtful += process->files[i].code.outdated;
        process->files[i].code.outdated = 0;
    }
}

void sideband_jit_finish(struct sideband *sideband)
{
    map_each(slot, &sideband->processes)
        sideband_jit_settle(sideband, ((struct address_space *)(uintptr_t)slot->value)->jit);

    uint64_t uses = sideband->jit.uses;
    uint64_t doubtful = MIN(sideband->jit.doubtful, uses);
    if (doubtful * 100 > uses * NOTABLE_PERCENT)
        diagnostics_warn(diagnostics_of(sideband->catalog), "jit-names-doubtful",
                         "up to {percent:.1}% of the frames in JIT code may have the name of other "
                         "code that lay at the same address; {}",
                         100.0 * (double)doubtful / (double)uses,
                         sideband->header
                             ? "have the compiler write a jitdump, and use perf record -k mono"
                             : "have the compiler write a jitdump, with no buffering");
}
