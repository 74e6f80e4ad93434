#include "modules.h"

#include "system.h"

#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>

#define MOST_MODULES 4096
#define PATH_SIZE 1024

struct module {
    struct sonde_span span; /* open only to the fast path, so only if its codes fit an event */
    struct sonde_module_notice notice;
    uint64_t identity;
    volatile bool loaded;
    bool seen;
    char path[PATH_SIZE];
};

/* What the loader says of a module. */
struct image {
    uintptr_t start;
    uintptr_t end;
    const unsigned char *build_id;
    size_t build_id_size;
    uint64_t identity;
};

struct sonde_span sonde_first_span = {.first = &sonde_first_span};

static struct module modules[MOST_MODULES];
static sonde_flag module_count;
static uint64_t next_code = 1;
static struct sonde_probe *modules_probe;

/* Taken only inside dl_iterate_phdr(), and so always after the loader's own lock. */
static sonde_flag modules_lock;

void sonde_modules_start(struct sonde_probe *probe, intptr_t tls_offset)
{
    modules_probe = probe;
    sonde_first_span.tls_offset = tls_offset;
}

SONDE_LOCAL size_t known_modules(void)
{
    return __atomic_load_n(&module_count, __ATOMIC_ACQUIRE);
}

uint64_t sonde_modules_code(uintptr_t address)
{
    size_t count = known_modules();

    for (const struct module *module = modules; module < modules + count; module++) {
        uintptr_t offset = address - module->span.start;
        if (offset < module->notice.size && module->loaded)
            return module->notice.code + offset;
    }
    return 0;
}

SONDE_LOCAL uint64_t hash_byte(uint64_t hash, unsigned char byte)
{
    return (hash ^ byte) * UINT64_C(0x100000001b3);
}

SONDE_LOCAL void find_build_id(const char *notes, size_t size, struct image *image)
{
    while (size >= sizeof(ElfW(Nhdr))) {
        const ElfW(Nhdr) *note = (const void *)notes;
        size_t description = sizeof(*note) + ((note->n_namesz + 3) & ~3U);
        size_t length = description + ((note->n_descsz + 3) & ~3U);
        if (length > size)
            return;

        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof("GNU")) {
            image->build_id = (const unsigned char *)notes + description;
            image->build_id_size = note->n_descsz;
        }
        notes += length;
        size -= length;
    }
}

SONDE_LOCAL void describe_image(const struct dl_phdr_info *info, struct image *image)
{
    image->start = UINTPTR_MAX;
    image->end = 0;
    image->build_id_size = 0;

    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;

        if (segment->p_type == PT_NOTE)
            find_build_id((const char *)start, segment->p_memsz, image);
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        if (start < image->start)
            image->start = start;
        if (start + segment->p_memsz >= image->end)
            image->end = start + segment->p_memsz + 1; /* a return address may lie at the end */
    }

    uint64_t hash = (uint64_t)image->start * 31 + image->end;
    for (const char *name = info->dlpi_name; name && *name; name++)
        hash = hash_byte(hash, (unsigned char)*name);
    for (size_t i = 0; i < image->build_id_size; i++)
        hash = hash_byte(hash, image->build_id[i]);
    image->identity = hash;
}

SONDE_LOCAL char *put_hex(char *text, uintptr_t value)
{
    if (value >> 4)
        text = put_hex(text, value >> 4);
    *text = "0123456789abcdef"[value & 15];
    return text + 1;
}

SONDE_LOCAL bool read_link(const char *link, char *path)
{
    long size = system_call(SYS_readlinkat, AT_FDCWD, (long)link, (long)path, PATH_SIZE - 1);

    path[size > 0 ? size : 0] = '\0';
    return size > 0;
}

/* A relative name was relative to a folder that the program may have left since. */
SONDE_LOCAL bool find_mapped_path(const struct image *image, char *path)
{
    uintptr_t in_page = getauxval(AT_PAGESZ) - 1;
    char link[64];
    char *end = link;

    for (const volatile char *prefix = "/proc/self/map_files/"; *prefix; prefix++)
        *end++ = *prefix;
    end = put_hex(end, image->start & ~in_page);
    *end++ = '-';
    *put_hex(end, (image->end - 1 + in_page) & ~in_page) = '\0';
    return read_link(link, path);
}

SONDE_LOCAL void find_path(const struct image *image, const char *name, bool is_executable,
                           char *path)
{
    bool is_relative = name && *name && *name != '/';
    size_t length = 0;

    if ((is_executable && read_link("/proc/self/exe", path)) ||
        (is_relative && find_mapped_path(image, path)))
        return;

    if (is_relative) {
        long size = system_call(SYS_getcwd, (long)path, PATH_SIZE - 1, 0, 0);
        if (size > 0) {
            length = (size_t)size;
            path[length - 1] = '/';
        }
    }
    for (; name && *name && length < PATH_SIZE - 1; name++)
        path[length++] = *name;
    path[length] = '\0';
}

SONDE_LOCAL void announce_module(const struct module *module)
{
    sonde_probe_notify(modules_probe, SONDE_NOTICE_MODULE, (const uint64_t *)&module->notice,
                       SONDE_WORDS(module->notice), module->path);
}

SONDE_LOCAL void set_loaded(struct module *module, bool loaded)
{
    bool fits = !((module->notice.code + module->notice.size) >> SONDE_CODE_BITS);

    module->loaded = loaded;
    module->span.size = loaded && fits ? (uintptr_t)module->notice.size : 0;
}

SONDE_LOCAL struct module *find_module(const struct image *image)
{
    for (struct module *module = modules; module < modules + known_modules(); module++) {
        if (module->identity == image->identity)
            return module;
    }
    return NULL;
}

SONDE_LOCAL struct module *add_module(const struct dl_phdr_info *info, const struct image *image,
                                      bool is_executable)
{
    size_t index = known_modules();
    if (index == MOST_MODULES)
        return NULL;

    struct module *module = &modules[index];
    struct sonde_module_notice *notice = &module->notice;
    notice->code = next_code;
    notice->size = image->end - image->start;
    notice->address = image->start - info->dlpi_addr;
    next_code += notice->size;

    if (image->build_id_size <= sizeof(notice->build_id))
        notice->build_id_size = image->build_id_size;
    for (size_t i = 0; i < notice->build_id_size; i++)
        ((volatile unsigned char *)notice->build_id)[i] = image->build_id[i];

    module->identity = image->identity;
    module->span.start = image->start;
    module->span.code = (uintptr_t)notice->code;
    module->span.tls_offset = sonde_first_span.tls_offset;
    module->span.first = &sonde_first_span;
    find_path(image, info->dlpi_name, is_executable, module->path);

    /* The notice goes out before any thread can write one of these codes. */
    announce_module(module);
    __atomic_store_n(index ? &module[-1].span.next : &sonde_first_span.next, &module->span,
                     __ATOMIC_RELEASE);
    __atomic_store_n(&module_count, index + 1, __ATOMIC_RELEASE);
    return module;
}

struct search {
    uintptr_t address;
    unsigned visited;
    struct module *found;
};

SONDE_LOCAL int open_if_holder(struct dl_phdr_info *info, size_t size, void *argument)
{
    struct search *search = argument;
    bool is_executable = search->visited++ == 0;
    struct image image;
    (void)size;

    describe_image(info, &image);
    if (search->address < image.start || search->address >= image.end)
        return 0;

    spin_lock(&modules_lock);
    search->found = find_module(&image);
    if (!search->found)
        search->found = add_module(info, &image, is_executable);
    if (search->found) {
        search->found->seen = true;
        set_loaded(search->found, true);
    }
    spin_unlock(&modules_lock);
    return 1;
}

SONDE_LOCAL void visit_images(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument)
{
    struct libc_guard guard;
    uint64_t mask = signals_block();

    libc_enter(&guard);
    dl_iterate_phdr(visit, argument);
    libc_leave(&guard);
    signals_restore(mask);
}

const struct sonde_span *sonde_modules_open(uintptr_t address)
{
    struct search search = {.address = address};

    visit_images(open_if_holder, &search);
    return search.found ? &search.found->span : &sonde_first_span;
}

uint64_t sonde_modules_locate(uintptr_t address)
{
    uint64_t code = sonde_modules_code(address);
    if (code)
        return code;

    if (known_modules() < MOST_MODULES) {
        sonde_modules_open(address);
        code = sonde_modules_code(address);
    }
    return code ? code : address | SONDE_CODE_ABSOLUTE;
}

SONDE_LOCAL int mark_seen(struct dl_phdr_info *info, size_t size, void *argument)
{
    struct image image;
    (void)size;
    (void)argument;

    describe_image(info, &image);
    struct module *module = find_module(&image);
    if (module)
        module->seen = true;
    return 0;
}

void sonde_modules_sweep(void)
{
    size_t count = known_modules();
    if (!count)
        return;

    for (size_t i = 0; i < count; i++)
        modules[i].seen = false;
    visit_images(mark_seen, NULL);
    for (size_t i = 0; i < count; i++) {
        if (!modules[i].seen)
            set_loaded(&modules[i], false);
    }
}

void sonde_modules_after_fork(void)
{
    modules_lock = 0;
    for (size_t i = 0; i < known_modules(); i++)
        announce_module(&modules[i]);
}
