#include "capture/pt/synthesize.h"

#include "capture/perf_event/events.h"
#include "capture/perf_event/running.h"
#include "capture/procfs.h"
#include "os/files.h"
#include "symbols/kernel.h"

#include <dirent.h>
#include <fcntl.h>
#include <gelf.h>

#define LARGEST_KERNEL_PART (256 * MEBIBYTE)

/* Its time is 0, which is before all of the kernel's. */
static void put_record(byte_buffer *records, uint32_t type, const struct task *task,
                       const struct mapping *mapping, const char *text)
{
    uint64_t ids = (uint64_t)task->tid << 32 | task->pid;
    uint64_t trailer[] = {ids, 0, PERF_NO_ID};
    size_t length = MIN(strlen(text), PATH_MAX);
    size_t padding = sizeof(uint64_t) - length % sizeof(uint64_t);
    size_t words = 1 + (mapping ? 3 : 0) + COUNT_OF(trailer);
    struct perf_event_header header = {
        type, PERF_RECORD_MISC_USER,
        (uint16_t)(sizeof(header) + words * sizeof(uint64_t) + length + padding)};

    buffer_put(records, &header, sizeof(header));
    buffer_put(records, &ids, sizeof(ids));
    if (mapping) {
        uint64_t extent[] = {mapping->start, mapping->end - mapping->start, mapping->offset};
        buffer_put(records, extent, sizeof(extent));
    }
    buffer_put(records, text, length);
    buffer_put_fixed(records, 0, padding);
    buffer_put(records, trailer, sizeof(trailer));
}

static void put_process(struct sideband *sideband, pid_t pid, byte_buffer *records)
{
    if (!running_add_process(sideband, pid, IGNORED_ERROR))
        return;

    AUTO_FREE id_list threads = procfs_threads_of(pid);
    vector_each(thread, &threads) {
        const struct task *task = sideband_task(sideband, (uint32_t)pid, *thread);
        put_record(records, PERF_RECORD_COMM, task, NULL, task->name ? task->name : "");
    }

    const struct task *leader = sideband_task(sideband, (uint32_t)pid, (uint32_t)pid);
    vector_each(mapping, &leader->space->mappings)
        put_record(records, PERF_RECORD_MMAP, leader, mapping, mapping->file->module.path);
}

void pt_synthesize_processes(struct image_cache *images, pid_t pid, byte_buffer *records)
{
    struct sideband sideband;
    sideband_start(&sideband, catalog_create(), images, NULL);

    AUTO_FREE id_list processes =
        pid == PERF_EVERY_PROCESS ? procfs_processes() : procfs_descendants_of(pid);
    if (pid != PERF_EVERY_PROCESS)
        vector_push(&processes, (uint32_t)pid);
    vector_each(process, &processes)
        put_process(&sideband, (pid_t)*process, records);

    sideband_free(&sideband);
    catalog_free(sideband.catalog);
}

void pt_synthesize_vdso(const struct image_cache *images, byte_buffer *file)
{
    struct image *image = kernel_open_vdso(&images->search);
    size_t size = 0;
    const char *bytes = image ? elf_rawfile(image->elf, &size) : NULL;

    if (bytes)
        buffer_put(file, bytes, size);
    image_close(image);
}

static void put_code(Elf *core, int descriptor, uint64_t start, uint64_t size, byte_buffer *code)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(core, i, &segment); i++) {
        uint64_t within = start - segment.p_vaddr;
        if (segment.p_type != PT_LOAD || within >= segment.p_filesz)
            continue;

        size = MIN(MIN(size, segment.p_filesz - within), LARGEST_KERNEL_PART);
        AUTO_FREE byte_buffer bytes = {0};
        if (file_append_from(&bytes, descriptor, size, segment.p_offset + within) > 0) {
            buffer_put_varint(code, start);
            buffer_put_field(code, bytes.items, bytes.count);
        }
        return;
    }
}

bool pt_synthesize_can_read_kernel(void)
{
    AUTO_CLOSE int descriptor = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
    return descriptor >= 0;
}

bool pt_synthesize_kernel(struct image_cache *images, byte_buffer *symbols, byte_buffer *code,
                          struct error *error)
{
    const struct image *kernel = image_cache_running_kernel(images, error);
    uint64_t start, end;
    if (!kernel || !file_load("/proc/kallsyms", LARGEST_KERNEL_PART, symbols, error))
        return false;
    if (!image_address_of(kernel, "_stext", &start) || !image_address_of(kernel, "_etext", &end))
        return error_set(error, ERROR_PERMISSION,
                         "/proc/kallsyms does not say where the kernel's code is");

    AUTO_CLOSE int descriptor = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_set_system(error, "cannot open /proc/kcore");

    struct sideband sideband;
    sideband_start(&sideband, catalog_create(), images, NULL);
    running_add_kernel(&sideband);

    elf_version(EV_CURRENT);
    Elf *core = elf_begin(descriptor, ELF_C_READ, NULL);
    put_code(core, descriptor, start, end - start, code);
    vector_each(module, &sideband.kernel.mappings)
        put_code(core, descriptor, module->start, module->end - module->start, code);

    elf_end(core);
    sideband_free(&sideband);
    catalog_free(sideband.catalog);
    return code->count ||
           error_set(error, ERROR_SYSTEM, "/proc/kcore does not hold the kernel's code");
}
