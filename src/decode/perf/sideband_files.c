#include "decode/perf/sideband_files.h"

#include "decode/perf/sideband_jit.h"
#include "model/recording.h"
#include "symbols/kernel.h"
#include "symbols/stubs.h"

#include <gelf.h>
#include <inttypes.h>
#include <sys/utsname.h>

static void find_build_id(const struct sideband *sideband, const char *path, struct build_id *id)
{
    if (id->size || !sideband->header)
        return;

    vector_each(module, &sideband->header->build_ids) {
        if (strcmp(module->path, path) == 0)
            *id = module->build_id;
    }
}

/* From here on, the image cache answers for this module with this image. */
static void settle(struct sideband *sideband, struct mapped_file *file, struct image *image)
{
    if (image)
        image_cache_assign(sideband->images, &file->module, image);
    file->id = symbolizer_module(sideband->symbolizer, &file->module);
    file->image = symbolizer_image(sideband->symbolizer, file->id);
    file->was_opened = true;
}

static struct image *no_symbols(struct sideband *sideband, const struct mapped_file *file)
{
    struct image *image = memory_new(struct image);

    image->path = text_copy(file->module.path);
    return image_cache_keep(sideband->images, image);
}

/* Without a build id, the same release at the same address has to do. */
static bool is_this_kernel(const struct sideband *sideband, const struct build_id *id)
{
    struct utsname system;
    if (!sideband->header)
        return true;

    struct build_id running = kernel_build_id();
    const char *release = perf_header_text(sideband->header, PERF_FEATURE_RELEASE);
    if (id->size)
        return build_id_equal(id, &running);
    return !release || (uname(&system) == 0 && strcmp(release, system.release) == 0);
}

static bool find_kernel_bias(struct sideband *sideband, const struct image *image)
{
    uint64_t linked;
    if (!sideband->kernel_anchor || !sideband->kernel_anchor_address ||
        !image_address_of(image, sideband->kernel_anchor, &linked))
        return false;

    sideband->kernel_bias = sideband->kernel_anchor_address - linked;
    return true;
}

static struct image *find_given_kernel(struct sideband *sideband, const struct build_id *id)
{
    vector_each(given, &sideband->images->given) {
        struct image *image = *given;
        bool may_be = !image->elf || !id->size || build_id_equal(id, &image->build_id);
        if (may_be && find_kernel_bias(sideband, image))
            return image;
    }
    return NULL;
}

static struct image *find_running_kernel(struct sideband *sideband, const struct build_id *id)
{
    struct error error;
    struct image *image = NULL;

    if (is_this_kernel(sideband, id))
        image = image_cache_running_kernel(sideband->images, &error);
    else
        error_set(&error, ERROR_MISMATCH, "it was not the kernel that runs here");

    if (image && sideband->header &&
        !(find_kernel_bias(sideband, image) && (id->size || !sideband->kernel_bias))) {
        error_set(&error, ERROR_MISMATCH, "nothing shows that it was the kernel that runs here");
        sideband->kernel_bias = 0;
        image = NULL;
    }
    if (!image)
        diagnostics_warn(diagnostics_of(sideband->catalog), "no-kernel-symbols",
                         "kernel functions are shown as addresses: {reason}; pass its vmlinux with "
                         "--elf, or root's copy of /proc/kallsyms with --symbols",
                         error.cause);
    return image;
}

void sideband_open_kernel(struct sideband *sideband)
{
    struct mapped_file *file = &sideband->kernel_file;
    if (file->was_opened)
        return;

    if (!sideband->header)
        file->module.build_id = kernel_build_id();
    find_build_id(sideband, PERF_KERNEL_PATH, &file->module.build_id);

    struct image *image = find_given_kernel(sideband, &file->module.build_id);
    image = image ? image : find_running_kernel(sideband, &file->module.build_id);
    settle(sideband, file, image ? image : no_symbols(sideband, file));
}

/* Modules move from boot to boot, so only a list from that boot names their functions. */
static void open_kernel_module(struct sideband *sideband, struct mapping *mapping)
{
    sideband_open_kernel(sideband);

    struct image *kernel = sideband->kernel_file.image;
    bool is_listed = kernel && !kernel->elf && !sideband->kernel_bias;
    if (!mapping->file->was_opened)
        settle(sideband, mapping->file, is_listed ? kernel : no_symbols(sideband, mapping->file));
    mapping->bias = is_listed ? 0 : mapping->start;
}

static struct image *keep_if_same(struct sideband *sideband, struct mapped_file *file,
                                  struct image *image)
{
    struct build_id *id = &file->module.build_id;
    if (!image || (id->size && !build_id_equal(id, &image->build_id))) {
        image_close(image);
        return NULL;
    }

    *id = image->build_id;
    return image_cache_keep(sideband->images, image);
}

static struct image *open_copy(struct sideband *sideband, struct mapped_file *file,
                               const char *path)
{
    return path ? keep_if_same(sideband, file,
                               image_open(path, &sideband->images->search, IGNORED_ERROR))
                : NULL;
}

/* `perf record` keeps the binaries that it saw, by build id. */
static struct image *open_cached_copy(struct sideband *sideband, struct mapped_file *file)
{
    if (!sideband->header || !getenv("HOME") || file->module.build_id.size < 2)
        return NULL;

    struct build_id_hex hex = build_id_hex(&file->module.build_id);
    AUTO_FREE char *path = text_format("%s/.debug/.build-id/%.2s/%s/%s", getenv("HOME"), hex.text,
                                       hex.text + 2, file->module.path[0] == '[' ? "vdso" : "elf");
    return open_copy(sideband, file, path);
}

static struct image *open_vdso(struct sideband *sideband, const struct mapping *mapping)
{
    struct mapped_file *file = mapping->file;
    bool has_our_width = (mapping->start > UINT32_MAX) == (sizeof(void *) > sizeof(uint32_t));
    struct image *image = NULL;

    if (file->module.build_id.size ||
        (has_our_width && is_this_kernel(sideband, &file->module.build_id)))
        image = keep_if_same(sideband, file, kernel_open_vdso(&sideband->images->search));
    return image ? image : open_cached_copy(sideband, file);
}

static void warn_of_doubt(struct sideband *sideband, struct mapped_file *file,
                          enum file_match match, bool has_build_id)
{
    if (match != FILE_TOUCHED && match != FILE_OTHER_INODE)
        return;

    const char *remedy = !sideband->header           ? "link it with -Wl,--build-id"
                         : match == FILE_OTHER_INODE ? "pass the one that ran with --elf"
                         : has_build_id
                             ? "use perf record --buildid-mmap"
                             : "link it with -Wl,--build-id, and use perf record --buildid-mmap";
    file->doubt =
        MESSAGE("doubtful-binary", "{path} {reason}, so its names may be another binary's; {}",
                file->module.path,
                match == FILE_TOUCHED ? "changed after the recording began"
                                      : "may not be the file that was mapped",
                remedy);
    diagnostics_add_warning(diagnostics_of(sideband->catalog), message_copy(&file->doubt));
}

/* Under another name, so that no later search takes the file at the path for it. */
static void settle_as_replaced(struct sideband *sideband, struct mapped_file *file)
{
    diagnostics_warn(
        diagnostics_of(sideband->catalog), "binary-replaced",
        "{path} was replaced after it was mapped, so its functions are shown as addresses; {}",
        file->module.path,
        sideband->header ? "pass the binary that ran with --elf"
                         : "give each binary a path of its own");
    text_append(&file->module.path, " ", "(replaced)");
    file->module.build_id.size = 0;
    settle(sideband, file, no_symbols(sideband, file));
}

static void settle_apart(struct sideband *sideband, struct mapped_file *file, struct image *image)
{
    image_cache_assign(sideband->images, &file->module, image);
    file->id = symbolizer_module_of_image(sideband->symbolizer, &file->module, image);
    file->image = image;
    file->was_opened = true;
}

/* A link in /proc leads to the inode itself, which renaming or deleting has only touched. */
static struct image *open_link(struct sideband *sideband, struct mapped_file *file, char *link)
{
    struct file_identity identity = file->identity;
    identity.mapped.start = 0;

    bool is_same = identity.inode && file_identity_match(&identity, link) == FILE_SAME;
    struct image *image = is_same ? open_copy(sideband, file, link) : NULL;
    free(link);
    return image;
}

/*
 * With no build id to check, what the process itself sees is safer than what is at the path.
 * Returns false if neither is there.
 */
static bool open_running_file(struct sideband *sideband, const struct mapping *mapping)
{
    struct mapped_file *file = mapping->file;
    const char *path = file->other_path;
    enum file_match match = file_identity_match(&file->identity, path);

    /* Some file systems show a process other inode numbers than they show the kernel. */
    match = match == FILE_OTHER_INODE ? FILE_SAME : match;
    struct image *image = match == FILE_SAME ? open_copy(sideband, file, path) : NULL;
    if (!image)
        image = open_link(sideband, file, text_format("/proc/%u/exe", file->pid));
    if (!image)
        image = open_link(sideband, file,
                          text_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, file->pid,
                                      mapping->start, mapping->end));
    if (!image && match == FILE_TOUCHED && (image = open_copy(sideband, file, path)))
        warn_of_doubt(sideband, file, match, false);

    if (image)
        settle_apart(sideband, file, image);
    else if (match == FILE_REPLACED && !image_cache_find_given(sideband->images, &file->module))
        settle_as_replaced(sideband, file);
    return file->was_opened;
}

/* Whether it is from a Linux system, but perhaps not this one. Old files hold no inode to tell. */
static bool may_be_foreign(const struct sideband *sideband)
{
    if (!sideband->header)
        return false;
    if (!perf_header_text(sideband->header, PERF_FEATURE_RELEASE))
        return sideband->kernel_anchor;
    return !is_this_kernel(sideband, &(struct build_id){0});
}

/*
 * perf lists one build id for each path, that of the file which was there when it ended. So an id
 * from that list shows what has happened since, and not what happened during the recording.
 */
static enum file_match judge_by_identity(const struct sideband *sideband,
                                         const struct mapped_file *file)
{
    const struct file_identity *identity = &file->identity;
    if (!identity->mapped.end)
        return FILE_SAME;
    if (!file->module.build_id.size) {
        enum file_match match = file_identity_match(identity, file->module.path);
        bool is_unproven = match == FILE_SAME && !identity->inode && may_be_foreign(sideband);
        return is_unproven ? FILE_OTHER_INODE : match;
    }

    uint64_t changed = file_identity_changed_at(file->module.path);
    if (changed <= identity->mapped.start || changed > identity->mapped.end)
        return FILE_SAME;
    return file_identity_match(identity, file->module.path);
}

static void open_file(struct sideband *sideband, const struct mapping *mapping)
{
    struct mapped_file *file = mapping->file;
    const char *path = file->module.path;
    struct image *image = NULL;

    find_build_id(sideband, path, &file->module.build_id);
    if (!sideband_is_file(path)) {
        image = strcmp(path, "[vdso]") == 0 ? open_vdso(sideband, mapping) : NULL;
        if (!image && (path[0] == '[' || path[0] == '/'))
            image = no_symbols(sideband, file);
    }

    if (file->other_path && file->identity.mapped.end && open_running_file(sideband, mapping))
        return;

    if (!image)
        image = sideband->header ? image_cache_fetch(sideband->images, &file->module)
                                 : image_cache_find(sideband->images, &file->module, IGNORED_ERROR);
    if (image_cache_found_at_path(sideband->images, &file->module, image)) {
        enum file_match match = judge_by_identity(sideband, file);
        if (match == FILE_REPLACED) {
            settle_as_replaced(sideband, file);
            return;
        }
        warn_of_doubt(sideband, file, match, image->build_id.size);
    }

    if (!image && file->module.build_id.size)
        image = open_copy(sideband, file, file->other_path);
    else if (!image && sideband_jit_is_anonymous(path))
        image = no_symbols(sideband, file);
    settle(sideband, file, image ? image : open_cached_copy(sideband, file));
}

uint32_t sideband_function_of_symbol(struct sideband *sideband, struct mapped_file *file)
{
    if (!file->was_opened)
        settle(sideband, file, no_symbols(sideband, file));
    if (!file->function && sideband->catalog->functions.count + 1 < MOST_FUNCTIONS)
        file->function =
            1 + catalog_add_function(sideband->catalog, &(struct function){file->symbol, file->id});
    return file->function ? file->function - 1
                          : symbolizer_label(sideband->symbolizer, "[unknown]");
}

void sideband_open_mapping(struct sideband *sideband, struct mapping *mapping)
{
    mapping->has_bias = true;
    if (mapping->file->is_kernel_module) {
        open_kernel_module(sideband, mapping);
        return;
    }
    if (!mapping->file->was_opened) {
        open_file(sideband, mapping);

        /* The probes have their own names for stubs, and a stub's samples go to its caller. */
        if (mapping->file->image && !sideband->shares_symbolizer)
            stubs_name(mapping->file->image);
    }

    /* Memory with no file, such as a JIT compiler's, has its own address as its offset. */
    mapping->bias = mapping->start - mapping->offset;

    GElf_Phdr segment;
    Elf *elf = mapping->file->image ? mapping->file->image->elf : NULL;
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            segment.p_offset < mapping->offset + (mapping->end - mapping->start) &&
            mapping->offset < segment.p_offset + segment.p_filesz) {
            mapping->bias += segment.p_offset - segment.p_vaddr;
            return;
        }
    }
}
