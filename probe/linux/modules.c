#include "modules.h"

#include "libc.h"
#include "paths.h"
#include "process.h"
#include "spares.h"
#include "waiting.h"

#include <elf.h>
#include <link.h>

#define MOST_MODULES 4096

/* The spans' list is the modules' too. */
struct module {
    struct sonde_span span; /* open only to the fast path, so only if its codes fit an event */
    struct sonde_module_notice notice;
    uint64_t identity;
    uint64_t key;
    const struct sonde_note *note;
    bool has_given_up; /* on its sleds */
    volatile bool loaded;
    char path[];
};

/* What the loader says of a module. */
struct image {
    uintptr_t start;
    uintptr_t end;
    const unsigned char *build_id;
    size_t build_id_size;
    const struct sonde_note *note;
    uint64_t identity;
};

struct sonde_span sonde_first_span = {.first = &sonde_first_span};

/* All but the list belongs to the holder of the lock. */
static struct {
    sonde_flag lock;
    struct sonde_span *last;
    size_t count;
    uint64_t next_code;
    char *free_memory;
    size_t free_size;
} modules = {.last = &sonde_first_span, .next_code = 1};

/* A signal handler must not wait for a lock that its own thread holds. */
static SONDE_THREAD_LOCAL bool is_adding;

void sonde_modules_start(intptr_t tls_offset)
{
    sonde_first_span.tls_offset = tls_offset;
    sonde_paths_start();
}

SONDE_LOCAL struct module *module_after(const struct sonde_span *span)
{
    return (struct module *)__atomic_load_n(&span->next, __ATOMIC_ACQUIRE);
}

#define each_module(module)                                               \
    for (struct module *module = module_after(&sonde_first_span); module; \
         module = module_after(&module->span))

SONDE_INLINE const struct module *find_module(uintptr_t address)
{
    each_module(module)
    {
        if (address - module->span.start < module->notice.size && module->loaded)
            return module;
    }
    return NULL;
}

SONDE_LOCAL uint64_t find_code(uintptr_t address)
{
    const struct module *module = find_module(address);
    return module ? module->notice.code + (address - module->span.start) : 0;
}

void sonde_modules_find_site(uintptr_t address, struct sonde_site *site)
{
    const struct module *module = find_module(address);
    uintptr_t offset = module ? address - module->span.start : 0;

    site->address = address;
    site->code = module ? module->notice.code + offset : 0;
    site->key = module ? module->key ^ offset : 0;
    site->module_end = module ? module->span.start + (uintptr_t)module->notice.size : 0;
    site->note = module ? module->note : NULL;
}

SONDE_LOCAL size_t text_length(const volatile char *text)
{
    size_t length = 0;

    while (text && text[length])
        length++;
    return length;
}

SONDE_LOCAL bool is_our_note(const ElfW(Nhdr) * note)
{
    const char *name = (const char *)(note + 1);
    bool is_ours = SONDE_HAS_SLEDS && note->n_type == SONDE_NOTE_TYPE &&
                   note->n_namesz == sizeof(SONDE_NOTE_NAME) &&
                   note->n_descsz >= sizeof(struct sonde_note);

    for (size_t i = 0; is_ours && i < sizeof(SONDE_NOTE_NAME); i++)
        is_ours = name[i] == SONDE_NOTE_NAME[i];
    return is_ours;
}

SONDE_LOCAL void read_notes(const char *notes, size_t size, struct image *image)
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
        if (is_our_note(note))
            image->note = (const void *)(notes + description);
        notes += length;
        size -= length;
    }
}

SONDE_LOCAL void describe_image(const struct dl_phdr_info *info, struct image *image)
{
    image->start = UINTPTR_MAX;
    image->end = 0;
    image->build_id = NULL;
    image->build_id_size = 0;
    image->note = NULL;

    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;

        if (segment->p_type == PT_NOTE)
            read_notes((const char *)start, segment->p_memsz, image);
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        if (start < image->start)
            image->start = start;
        if (start + segment->p_memsz >= image->end)
            image->end = start + segment->p_memsz + 1; /* a return address may lie at the end */
    }

    uint64_t hash = sonde_hash_bytes((uint64_t)image->start * 31 + image->end, info->dlpi_name,
                                     text_length(info->dlpi_name));
    image->identity = sonde_hash_bytes(hash, image->build_id, image->build_id_size);
}

SONDE_LOCAL ptrdiff_t announce_module(const struct module *module)
{
    return sonde_probe_notify(&sonde_process_probe, SONDE_NOTICE_MODULE,
                              (const uint64_t *)&module->notice, SONDE_WORDS(module->notice),
                              module->path);
}

SONDE_LOCAL void set_loaded(struct module *module, bool loaded)
{
    bool fits = !((module->notice.code + module->notice.size) >> SONDE_CODE_BITS);

    module->loaded = loaded;
    module->span.size = loaded && fits ? (uintptr_t)module->notice.size : 0;
}

/* Room for a module with the longest path, of which add_module() takes what it needs. */
SONDE_LOCAL struct module *find_room(void)
{
    if (modules.free_size < sizeof(struct module) + SONDE_PATH_SIZE) {
        modules.free_memory = sonde_spares_take(SONDE_SMALL_SPARE, &modules);
        modules.free_size = modules.free_memory ? SONDE_SMALL_SPARE : 0;
    }
    return modules.count < MOST_MODULES ? (void *)modules.free_memory : NULL;
}

SONDE_LOCAL void take_room(const struct module *module)
{
    size_t size = offsetof(struct module, path) + text_length(module->path);

    size = (size + _Alignof(struct module)) & ~(_Alignof(struct module) - 1);
    modules.free_memory += size;
    modules.free_size -= size;
    modules.count++;
}

SONDE_LOCAL struct module *add_module(const struct dl_phdr_info *info, const struct image *image)
{
    struct module *module = find_room();
    if (!module)
        return NULL;

    struct sonde_module_notice *notice = &module->notice;
    notice->code = modules.next_code;
    notice->size = image->end - image->start;
    notice->address = image->start - info->dlpi_addr;
    notice->anchor = 0;
    notice->build_id_size =
        image->build_id_size <= sizeof(notice->build_id) ? image->build_id_size : 0;
    for (size_t i = 0; i < notice->build_id_size; i++)
        ((volatile unsigned char *)notice->build_id)[i] = image->build_id[i];

    module->identity = image->identity;
    module->note = image->note;
    module->has_given_up = false;
    module->loaded = false;
    module->span.start = image->start;
    module->span.size = 0;
    module->span.code = (uintptr_t)notice->code;
    module->span.tls_offset = sonde_first_span.tls_offset;
    module->span.next = NULL;
    module->span.first = &sonde_first_span;
    bool is_path_sure = sonde_paths_find(info, image->start, image->end, module->path);
    module->key = sonde_module_key(notice, module->path, text_length(module->path));

    /* The notice goes out before any thread can write one of these codes. */
    ptrdiff_t slot = announce_module(module);
    if (slot < 0)
        return NULL;

    /* The recorder needs us alive to see where we stand, or has only the path to go by. */
    if (!is_path_sure || !notice->build_id_size)
        sonde_probe_await(&sonde_process_probe, slot);

    take_room(module);
    modules.next_code += notice->size;
    __atomic_store_n(&modules.last->next, &module->span, __ATOMIC_RELEASE);
    modules.last = &module->span;
    return module;
}

/* Whatever was at these addresses before has been unloaded. */
SONDE_LOCAL struct module *load_module(const struct dl_phdr_info *info, const struct image *image)
{
    struct module *found = NULL;

    each_module(module)
    {
        if (module->identity == image->identity)
            found = module;
        else if (module->span.start < image->end &&
                 image->start < module->span.start + module->notice.size)
            set_loaded(module, false);
    }

    if (!found)
        found = add_module(info, image);
    if (found)
        set_loaded(found, true);
    return found;
}

const struct sonde_span *sonde_modules_add(const struct dl_phdr_info *info)
{
    struct module *module = NULL;
    struct image image;
    if (is_adding)
        return &sonde_first_span;

    is_adding = true;
    describe_image(info, &image);
    if (sonde_waiting_lock(&modules.lock)) {
        module = load_module(info, &image);
        if (module && !module->has_given_up && sonde_sleds_are_off(image.note))
            module->has_given_up = !sonde_process_switch_on(image.note, module->notice.code);
        sonde_waiting_unlock(&modules.lock);
    }
    is_adding = false;
    return module ? &module->span : &sonde_first_span;
}

bool sonde_modules_has_sleds_off(const struct dl_phdr_info *info)
{
    struct image image;

    describe_image(info, &image);
    return sonde_sleds_are_off(image.note);
}

struct search {
    uintptr_t address;
    sonde_image_lister *list;
    bool adds_sleds;
    const struct sonde_span *found;
};

SONDE_LOCAL int add_if_holder(struct dl_phdr_info *info, size_t size, void *argument)
{
    struct search *search = argument;
    struct image image;
    (void)size;

    describe_image(info, &image);
    if (search->address >= image.start && search->address < image.end)
        search->found = sonde_modules_add(info);
    else if (search->adds_sleds && sonde_sleds_are_off(image.note))
        sonde_modules_add(info);
    return 0;
}

SONDE_LOCAL void search_images(void *search)
{
    ((struct search *)search)->list(add_if_holder, search);
}

const struct sonde_span *sonde_modules_open(uintptr_t address, sonde_image_lister *list)
{
    struct search search = {address, list, true, &sonde_first_span};

    sonde_guard_run(search_images, &search);
    return search.found;
}

uint64_t sonde_modules_locate(uintptr_t address)
{
    uint64_t code = find_code(address);
    if (code)
        return code;

    if (modules.count < MOST_MODULES) {
        /* Another thread may be halfway through loading a library, whose code is not ours yet. */
        sonde_guard_run(search_images, &(struct search){address, dl_iterate_phdr, false, NULL});
        code = find_code(address);
    }
    return code ? code : address | SONDE_CODE_ABSOLUTE;
}

void sonde_modules_after_fork(void)
{
    modules.lock = 0;
    each_module(module)
    {
        modules.last = &module->span;
        announce_module(module);
    }
}
