#include "input/archive.h"

#include "file/chunk.h"
#include "file/section.h"
#include "os/files.h"
#include "os/time.h"
#include "symbols/list.h"
#include "symbols/symbolizer.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "\x89SONDEA\n"
#define MAGIC_SIZE 8
#define BLOCK_HEADER_SIZE 8
#define BLOCK_CONTENTS (4 * MEBIBYTE)
#define LARGEST_BINARY (4 * GIBIBYTE)

/* These numbers are stored. */
enum member_kind {
    MEMBER_PROFILE,
    MEMBER_COMPANION,
    MEMBER_MODULE,      /* a binary, by the path that it ran from */
    MEMBER_GIVEN,       /* as with --elf */
    MEMBER_SYMBOL_LIST, /* as with --symbols */
    MEMBER_DEBUG_FILE,  /* of the binary before it */
};

struct archive {
    int descriptor;
    uint64_t offset; /* when reading */
    struct section_codec codec;
    byte_buffer block;
    byte_buffer contents;
    struct error *error;
};

static void free_archive(struct archive *archive)
{
    section_codec_free(&archive->codec);
    vector_free(&archive->block);
    vector_free(&archive->contents);
}

static bool put_block(struct archive *archive, const void *data, size_t size)
{
    byte_buffer *block = &archive->block;

    block->count = 0;
    section_put(&archive->codec, block, data, size, SECTION_REPETITIVE);
    AUTO_FREE byte_buffer header = {0};
    buffer_put_fixed(&header, block->count, sizeof(uint32_t));
    buffer_put_fixed(&header, chunk_checksum(block->items, block->count), sizeof(uint32_t));

    bool ok = file_write_all(archive->descriptor, header.items, header.count) &&
              file_write_all(archive->descriptor, block->items, block->count);
    return ok || error_set_system(archive->error, "cannot write the archive");
}

static bool put_heading(struct archive *archive, enum member_kind kind, const struct module *module,
                        uint64_t bias_or_date)
{
    byte_buffer *heading = &archive->contents;

    heading->count = 0;
    buffer_put_varint(heading, kind);
    buffer_put_text(heading, module->path);
    buffer_put_field(heading, module->build_id.bytes, module->build_id.size);
    buffer_put_varint(heading, bias_or_date);
    return put_block(archive, heading->items, heading->count);
}

static bool put_contents(struct archive *archive, const char *data, size_t size)
{
    for (size_t done = 0; done < size; done += BLOCK_CONTENTS) {
        if (!put_block(archive, data + done, MIN(size - done, BLOCK_CONTENTS)))
            return false;
    }
    return put_block(archive, "", 0);
}

static bool put_file(struct archive *archive, enum member_kind kind, const char *name, int file)
{
    struct stat status;
    uint64_t date = fstat(file, &status) == 0 ? time_of_timespec(status.st_mtim) : 0;
    if (!put_heading(archive, kind, &(struct module){.path = (char *)name}, date))
        return false;

    vector_reserve(&archive->contents, BLOCK_CONTENTS);
    for (uint64_t offset = 0;;) {
        ssize_t size = file_read_at(file, archive->contents.items, BLOCK_CONTENTS, offset);
        if (size < 0)
            return error_set_system(archive->error, "cannot read %s", name);
        if (!put_block(archive, archive->contents.items, (size_t)size))
            return false;
        if (!size)
            return true;
        offset += (uint64_t)size;
    }
}

static bool put_elf(struct archive *archive, enum member_kind kind, const struct module *module,
                    uint64_t bias, Elf *elf)
{
    size_t size = 0;
    const char *data = elf_rawfile(elf, &size);

    return put_heading(archive, kind, module, bias) && put_contents(archive, data, size);
}

static bool put_symbol_list(struct archive *archive, const struct image *image)
{
    AUTO_FREE byte_buffer text = {0};

    symbol_list_write(image, &text);
    return put_heading(archive, MEMBER_SYMBOL_LIST, &(struct module){.path = image->path}, 0) &&
           put_contents(archive, (const char *)text.items, text.count);
}

static bool put_image(struct archive *archive, enum member_kind kind, const struct module *module,
                      uint64_t bias, const struct image *image)
{
    if (!image->elf)
        return put_symbol_list(archive, image);
    return put_elf(archive, kind, module, bias, image->elf) &&
           (!image->debug_elf || put_elf(archive, MEMBER_DEBUG_FILE, module, 0, image->debug_elf));
}

static bool put_binaries(struct archive *archive, struct image_cache *images,
                         struct catalog *catalog, size_t *count)
{
    vector_each(given, &images->given) {
        if (!put_image(archive, MEMBER_GIVEN, &(struct module){.path = (*given)->path},
                       map_get(&images->biases, (uintptr_t)*given), *given))
            return false;
        ++*count;
    }

    vector_each(module, &catalog->modules) {
        struct error why;
        if (!module->path || image_cache_find_given(images, module))
            continue;

        const struct image *image = image_cache_find(images, module, &why);
        if (!image && module->path[0] != '[')
            diagnostics_warn(diagnostics_of(catalog), "archive-lacks-binary",
                             "the archive lacks a binary: {reason}", why.cause);
        if (image && image->elf && !put_image(archive, MEMBER_MODULE, module, 0, image))
            return false;
        *count += image && image->elf;
    }
    return true;
}

bool archive_write(const struct format_input *input, struct catalog *catalog, int descriptor,
                   size_t *binaries, struct error *error)
{
    struct archive archive = {.descriptor = descriptor, .error = error};

    bool ok = (file_write_all(descriptor, MAGIC, MAGIC_SIZE) ||
               error_set_system(error, "cannot write the archive")) &&
              put_binaries(&archive, input->images, catalog, binaries);
    vector_each(file, &input->sidecars->files)
        ok = ok && put_file(&archive, MEMBER_COMPANION, file->name, file->descriptor);
    ok = ok && put_file(&archive, MEMBER_PROFILE, path_base(input->path), input->descriptor);
    free_archive(&archive);
    return ok;
}

bool archive_recognise(int descriptor)
{
    char magic[MAGIC_SIZE];

    return file_read_at(descriptor, magic, MAGIC_SIZE, 0) == MAGIC_SIZE &&
           memcmp(magic, MAGIC, MAGIC_SIZE) == 0;
}

static bool fail_as_damaged(const struct archive *archive)
{
    error_set(archive->error, ERROR_MALFORMED, "the archive is cut or damaged at byte %" PRIu64,
              archive->offset);
    return error_advise(archive->error, "copy it again, or make it again with `sonde archive`");
}

/* Into `contents`. */
static bool take_block(struct archive *archive)
{
    uint8_t header[BLOCK_HEADER_SIZE] = {0};
    byte_buffer *block = &archive->block;

    file_read_at(archive->descriptor, header, sizeof(header), archive->offset);
    struct bytes fields = bytes_over(header, sizeof(header));
    size_t size = bytes_fixed(&fields, sizeof(uint32_t));
    if (!size || size > 2 * BLOCK_CONTENTS)
        return fail_as_damaged(archive);

    block->count = 0;
    vector_reserve(block, size);
    struct bytes section = bytes_over(block->items, size);
    if (file_read_at(archive->descriptor, block->items, size, archive->offset + sizeof(header)) !=
            (ssize_t)size ||
        chunk_checksum(block->items, size) != bytes_fixed(&fields, sizeof(uint32_t)) ||
        !section_take(&archive->codec, &section, &archive->contents))
        return fail_as_damaged(archive);

    archive->offset += sizeof(header) + size;
    return true;
}

/* Returns a descriptor, or -1. */
static int take_file(struct archive *archive)
{
    int file = file_open_nameless(file_temporary_directory());

    while (file >= 0 && take_block(archive)) {
        if (!archive->contents.count)
            return file;
        if (!file_write_all(file, archive->contents.items, archive->contents.count)) {
            close(file);
            file = -1;
        }
    }

    if (file >= 0) {
        close(file);
    } else {
        error_set_system(archive->error, "cannot unpack it in %s", file_temporary_directory());
        error_advise(archive->error, "set TMPDIR to a folder that has room");
    }
    return -1;
}

static bool take_contents(struct archive *archive, byte_buffer *contents)
{
    while (take_block(archive)) {
        if (!archive->contents.count)
            return true;
        if (contents->count > LARGEST_BINARY)
            return fail_as_damaged(archive);
        buffer_put(contents, archive->contents.items, archive->contents.count);
    }
    return false;
}

struct archive_member {
    uint64_t kind;
    struct module module;
    union {
        uint64_t bias; /* of a binary */
        uint64_t date; /* of a file, which tells whether a binary has changed since; or 0 */
    };
};

static bool take_heading(struct archive *archive, struct archive_member *member)
{
    if (!take_block(archive))
        return false;

    struct bytes heading = bytes_over(archive->contents.items, archive->contents.count);
    member->kind = bytes_varint(&heading);
    text_replace(&member->module.path, bytes_text(&heading));
    struct bytes id = bytes_field(&heading);
    member->module.build_id.size = MIN(bytes_left(&id), BUILD_ID_LONGEST);
    memcpy(member->module.build_id.bytes, id.next, member->module.build_id.size);
    member->bias = bytes_varint(&heading);
    return (member->module.path && !heading.failed) || fail_as_damaged(archive);
}

/* A second pass over the archive finds its files there already. */
static bool is_given(const struct image_cache *images, const struct archive_member *member)
{
    vector_each(given, &images->given) {
        if (strcmp((*given)->path, member->module.path) == 0 &&
            map_get(&images->biases, (uintptr_t)*given) == member->bias)
            return true;
    }
    return false;
}

/* Takes over the contents. Returns null if they are unsound, or not needed. */
static struct image *open_member(const struct image_cache *images,
                                 const struct archive_member *member, byte_buffer contents,
                                 const struct image *last)
{
    const char *path = member->module.path;
    bool is_needed = member->kind == MEMBER_DEBUG_FILE
                         ? last != NULL
                         : member->kind == MEMBER_MODULE || !is_given(images, member);
    if (is_needed && member->kind == MEMBER_SYMBOL_LIST)
        return symbol_list_parse(contents, path, &(struct error){0});

    struct image *image = is_needed ? image_open_bytes(bytes_over(contents.items, contents.count),
                                                       path, &images->search)
                                    : NULL;
    vector_free(&contents);
    return image;
}

/* Takes over the contents. Returns the image that a debug file may follow, or null. */
static struct image *add_binary(struct image_cache *images, const struct archive_member *member,
                                byte_buffer contents, struct image *last)
{
    const struct module *module = &member->module;
    struct image *image = open_member(images, member, contents, last);
    if (!image)
        return NULL;

    if (member->kind == MEMBER_DEBUG_FILE) {
        image_adopt_debug_file(last, image);
        return NULL;
    }
    if (member->kind == MEMBER_MODULE) {
        image_cache_assign(images, module, image_cache_keep(images, image));
        image_cache_assign(images, &(struct module){.path = module->path}, image);
        image_cache_assign(images, &(struct module){module->path, image->build_id}, image);
    } else {
        image_cache_give(images, image_cache_keep(images, image), member->bias);
        if (image->build_id.size)
            image_cache_assign(images, &(struct module){module->path, image->build_id}, image);
    }
    return image->elf ? image : NULL;
}

bool archive_open(const struct format_input *input, struct sidecar_file *profile,
                  struct error *error)
{
    struct archive archive = {
        .descriptor = input->descriptor, .offset = MAGIC_SIZE, .error = error};
    struct archive_member member = {0};
    struct image *last = NULL;

    *profile = (struct sidecar_file){NULL, -1};
    input->sidecars->is_sealed = true;
    while (!profile->name && take_heading(&archive, &member)) {
        if (member.kind > MEMBER_COMPANION) {
            byte_buffer contents = {0};
            if (!take_contents(&archive, &contents)) {
                vector_free(&contents);
                break;
            }
            last = add_binary(input->images, &member, contents, last);
            continue;
        }

        int descriptor = take_file(&archive);
        if (descriptor < 0)
            break;

        struct timespec date = {(time_t)(member.date / SECOND), (long)(member.date % SECOND)};
        if (member.date)
            futimens(descriptor, (struct timespec[]){date, date});

        struct sidecar_file file = {text_copy(path_base(member.module.path)), descriptor};
        if (member.kind == MEMBER_PROFILE)
            *profile = file;
        else
            vector_push(&input->sidecars->files, file);
    }

    free(member.module.path);
    free_archive(&archive);
    return profile->name;
}
