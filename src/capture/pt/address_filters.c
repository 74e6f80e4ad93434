#include "capture/pt/address_filters.h"

#include "decode/pt/formats/recorded.h"
#include "os/files.h"
#include "symbols/names.h"

#include <gelf.h>
#include <inttypes.h>
#include <linux/hw_breakpoint.h>

#define UPROBE_TYPE "/sys/bus/event_source/devices/uprobe/type"

struct spot {
    struct image *image; /* null in the kernel */
    uint64_t address;    /* as linked */
    uint64_t size;       /* of the rest of its function; 0 if unknown */
};

static bool find_in(const struct image *image, const char *name, uint64_t offset, struct spot *spot)
{
    if (!image || !image_address_of(image, name, &spot->address))
        return false;

    spot->address += offset;
    const struct symbol *symbol = symbol_table_find(&image->symbols, spot->address);
    spot->size = symbol ? symbol->address + symbol->size - spot->address : 0;
    return true;
}

static bool has_indirect_function(Elf *elf, const char *name)
{
    size_t length = strlen(name);
    GElf_Shdr header;
    GElf_Sym entry;

    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;

        Elf_Data *data = elf_getdata(section, NULL);
        for (int i = 0; gelf_getsym(data, i, &entry); i++) {
            const char *own = elf_strptr(elf, header.sh_link, entry.st_name);
            if (GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC && own &&
                strcspn(own, "@") == length && strncmp(own, name, length) == 0)
                return true;
        }
    }
    return false;
}

/* An IFUNC's address is that of its resolver, which runs once, as the program is loaded. */
static bool check_direct(const struct image *image, const char *name, struct error *error)
{
    if (!has_indirect_function(image->elf, name) && !has_indirect_function(image->debug_elf, name))
        return true;

    error_set(error, ERROR_USAGE, "%s in %s is an IFUNC: it only chooses the code that runs", name,
              image->path);
    return error_advise(error, "name the version that it chooses, which `sonde report` shows");
}

/* The symbol's own name, given that or the one that views show. Null if several could be meant. */
static const char *mangled_name(const struct image *image, const char *name, struct error *error)
{
    const char *found = NULL;
    if (!image || image_has_symbol(image, name))
        return name;

    vector_each(symbol, &image->symbols) {
        AUTO_FREE char *shown = name_demangle(symbol->name);
        bool matches = !strstr(symbol->name, ".cold") && name_matches(name, shown);
        if (matches && found) {
            error_set(error, ERROR_USAGE, "%s is more than one function of %s", name, image->path);
            error_advise(error, "name one of them, such as %s or %s", found, symbol->name);
            return NULL;
        }
        found = matches ? symbol->name : found;
    }
    return found ? found : name;
}

/* ADDRESS, or SYMBOL[+OFFSET]. The text is cut up. `image` may be null, unless it was named. */
static bool find_spot(const struct pt_finder *finder, struct image *image, bool was_named,
                      char *text, struct spot *spot, struct error *error)
{
    char *plus = strchr(text, '+');
    uint64_t offset = 0;

    *spot = (struct spot){image};
    if (units_parse_count(text, &spot->address, error)) {
        spot->image = pt_is_kernel_address(spot->address) ? NULL : image;
        return spot->image || pt_is_kernel_address(spot->address) ||
               error_set(error, ERROR_NOT_FOUND, "%s is in no file: write it as %s@FILE", text,
                         text);
    }
    if (plus && !units_parse_count(plus + 1, &offset, error))
        return false;
    if (plus)
        *plus = '\0';

    const char *name = mangled_name(image, text, error);
    if (!name)
        return false;
    if (find_in(image, name, offset, spot))
        return check_direct(image, name, error);
    if (was_named) {
        error_set(error, ERROR_NOT_FOUND, "there is no symbol %s in %s", text, image->path);
        return error_advise(error, "`nm` lists the symbols; for the kernel's, leave out @FILE");
    }

    spot->image = NULL;
    if (find_in(image_cache_running_kernel(finder->images, error), text, offset, spot))
        return true;
    error_set(error, ERROR_NOT_FOUND, "there is no symbol %s in %s%sthe kernel", text,
              image ? image->path : "", image ? ", nor in " : "");
    return error_advise(error,
                        "name its library as in %s@/usr/lib/libx.so; only root sees the "
                        "kernel's symbols",
                        text);
}

/* PLACE[..PLACE][@FILE] */
static bool find_range(const struct pt_finder *finder, const char *text, struct spot *spot,
                       struct error *error)
{
    AUTO_FREE char *copy = text_copy(text);
    char *at = strchr(copy, '@');
    if (at)
        *at = '\0';
    char *dots = strstr(copy, "..");
    if (dots)
        *dots = '\0';

    const char *file = at ? at + 1 : finder->program;
    AUTO_FREE char *path = file ? realpath(file, NULL) : NULL;
    struct image *image =
        file ? image_cache_find(finder->images,
                                &(struct module){.path = path ? path : (char *)file}, error)
             : NULL;
    struct spot end;
    bool ok = (image || !at) && find_spot(finder, image, at, copy, spot, error) &&
              (!dots || find_spot(finder, image, at, dots + 2, &end, error));
    if (ok && dots)
        spot->size = end.image == spot->image && end.address > spot->address
                         ? end.address - spot->address
                         : 0;
    return ok;
}

static bool find_offset(const struct spot *spot, uint64_t *offset, struct error *error)
{
    struct bytes code = image_bytes_at(spot->image, spot->address, offset);

    return bytes_left(&code) || error_set(error, ERROR_NOT_FOUND, "%s has no code at 0x%" PRIx64,
                                          spot->image->path, spot->address);
}

static bool add_range(const struct pt_finder *finder, const struct pt_settings *settings,
                      const char *action, const char *text, char **filter, struct error *error)
{
    struct spot spot;
    if (!find_range(finder, text, &spot, error))
        return false;
    if (!spot.size) {
        error_set(error, ERROR_USAGE, "%s is an empty range", text);
        return error_advise(error, "name a function, or write FROM..TO");
    }
    if (spot.image ? settings->is_kernel_only : settings->is_user_only) {
        error_set(error, ERROR_USAGE, "%s is in %s, which is not traced", text,
                  spot.image ? "user code" : "the kernel");
        return error_advise(error, "%s",
                            spot.image ? "leave out --kernel"
                                       : "record with --kernel, or as root and without --user");
    }

    uint64_t start = spot.address;
    if (spot.image && !find_offset(&spot, &start, error))
        return false;
    if (spot.image && strpbrk(spot.image->path, " ,\n")) {
        error_set(error, ERROR_UNSUPPORTED, "the kernel's filters cannot name %s",
                  spot.image->path);
        return error_advise(error, "run it from a path with no space or comma");
    }

    AUTO_FREE char *range =
        text_format("%s 0x%" PRIx64 "/0x%" PRIx64 "%s%s", action, start, spot.size,
                    spot.image ? "@" : "", spot.image ? spot.image->path : "");
    text_append(filter, ",", range);
    return true;
}

bool pt_address_filter(const struct pt_finder *finder, const struct pt_settings *settings,
                       char **filter, struct error *error)
{
    vector_each(text, &settings->filters) {
        if (!add_range(finder, settings, "filter", *text, filter, error))
            return false;
    }
    vector_each(text, &settings->stop_ranges) {
        if (!add_range(finder, settings, "stop", *text, filter, error))
            return false;
    }
    return true;
}

/* The kernel reads the path again at each fork, from the traced process, so none inherits this. */
static bool describe_uprobe(const struct spot *spot, struct perf_event_attr *attributes,
                            char **path, struct error *error)
{
    AUTO_FREE char *type = file_first_line(UPROBE_TYPE);
    uint64_t offset;
    if (!type) {
        error_set(error, ERROR_UNSUPPORTED,
                  "a trigger in position-independent code needs uprobes, which this kernel lacks");
        return error_advise(error, "link the program with -no-pie");
    }

    attributes->type = (uint32_t)strtoul(type, NULL, 10);
    if (!find_offset(spot, &offset, error))
        return false;

    *path = text_copy(spot->image->path);
    attributes->uprobe_path = (uintptr_t)*path;
    attributes->probe_offset = offset;
    attributes->inherit = 0;
    return true;
}

bool pt_address_trigger(const struct pt_finder *finder, const char *text,
                        struct perf_event_attr *attributes, char **path, struct error *error)
{
    struct spot spot;
    GElf_Ehdr header;
    if (!find_range(finder, text, &spot, error))
        return false;

    *attributes = perf_event_describe(PERF_TYPE_BREAKPOINT, 0);
    attributes->sample_type = PERF_SAMPLE_IDENTIFIER;
    attributes->sample_id_all = 0;
    attributes->sample_period = 1;
    attributes->wakeup_events = 1;
    if (spot.image && !(gelf_getehdr(spot.image->elf, &header) && header.e_type == ET_EXEC))
        return describe_uprobe(&spot, attributes, path, error);

    attributes->exclude_kernel = spot.image != NULL;
    attributes->bp_type = HW_BREAKPOINT_X;
    attributes->bp_addr = spot.address;
    attributes->bp_len = sizeof(long);
    return true;
}
