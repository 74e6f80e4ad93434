#include "symbols/needed.h"

#include "base/units.h"
#include "os/files.h"
#include "os/text_file.h"
#include "symbols/sections.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#define MOST_FILES 1024

/* What a file's dynamic section says. */
struct dependencies {
    unsigned kind; /* its class and machine; 0 if it is no ELF file */
    text_list names;
    char *rpath;
    char *runpath;
};

struct library_search {
    unsigned kind;
    text_list system_folders;
    text_list names; /* the loader takes each once, whoever asks */
    text_list found;
    text_list rpaths; /* for each that was found: those of the files that led to it */
};

/* Folders with colons between them, and $ORIGIN filled in. The caller frees it. */
static char *expand_origin(const char *folders, const char *path)
{
    AUTO_FREE char *origin = path_directory(path);
    char *expanded = text_copy("");

    while (*folders) {
        const char *plain = text_after(folders, "$ORIGIN");
        const char *rest = plain ? plain : text_after(folders, "${ORIGIN}");
        int length = rest ? (int)strlen(origin) : 1 + (int)strcspn(folders + 1, "$");

        text_replace(&expanded, text_format("%s%.*s", expanded, length, rest ? origin : folders));
        folders = rest ? rest : folders + length;
    }
    return expanded;
}

static void read_dynamic(Elf *elf, const char *path, struct dependencies *dependencies)
{
    Elf_Scn *section = section_find(elf, ".dynamic");
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Shdr header;
    GElf_Dyn entry;
    if (!data || !gelf_getshdr(section, &header))
        return;

    for (int index = 0; gelf_getdyn(data, index, &entry) && entry.d_tag != DT_NULL; index++) {
        const char *text = elf_strptr(elf, header.sh_link, entry.d_un.d_val);

        if (text && entry.d_tag == DT_NEEDED && dependencies->names.count < MOST_FILES)
            vector_push(&dependencies->names, expand_origin(text, path));
        else if (text && entry.d_tag == DT_RPATH)
            text_replace(&dependencies->rpath, expand_origin(text, path));
        else if (text && entry.d_tag == DT_RUNPATH)
            text_replace(&dependencies->runpath, expand_origin(text, path));
    }
}

static struct dependencies read_dependencies(const char *path)
{
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct dependencies dependencies = {0};
    GElf_Ehdr header;
    if (descriptor < 0)
        return dependencies;

    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    if (elf && gelf_getehdr(elf, &header)) {
        dependencies.kind = (unsigned)header.e_ident[EI_CLASS] << 16 | header.e_machine;
        read_dynamic(elf, path, &dependencies);
    }
    elf_end(elf);
    return dependencies;
}

static void free_dependencies(struct dependencies *dependencies)
{
    text_list_free(&dependencies->names);
    free(dependencies->rpath);
    free(dependencies->runpath);
}

static unsigned kind_of(const char *path)
{
    struct dependencies dependencies = read_dependencies(path);

    free_dependencies(&dependencies);
    return dependencies.kind;
}

/* The folders that ldconfig(8) makes the loader's cache from. */
static void add_configured_folders(text_list *folders, const char *pattern)
{
    glob_t files;
    if (glob(pattern, 0, NULL, &files) != 0)
        return;

    for (size_t i = 0; i < files.gl_pathc; i++) {
        AUTO_FREE byte_buffer contents = {0};
        if (!file_load(files.gl_pathv[i], MEBIBYTE, &contents, IGNORED_ERROR))
            continue;

        AUTO_FREE char *text = text_copy_bytes(contents.items, contents.count);
        for (char *cursor = text, *line; (line = text_next_line(&cursor));) {
            if (*line == '/')
                vector_push(folders, text_copy_bytes(line, strcspn(line, " \t#")));
        }
    }
    globfree(&files);
}

/* The loader passes over a library for another processor. An empty folder is the current one. */
static char *find_in(const struct library_search *search, const char *folders, const char *name)
{
    while (folders && *folders) {
        int length = (int)strcspn(folders, ":");
        char *path = text_format("%.*s/%s", length ? length : 1, length ? folders : ".", name);
        if (kind_of(path) == search->kind)
            return path;

        free(path);
        folders += length + (folders[length] == ':');
    }
    return NULL;
}

static char *find_library(const struct library_search *search, const char *rpaths,
                          const char *runpath, const char *name)
{
    const char *first[] = {runpath ? NULL : rpaths, getenv("LD_LIBRARY_PATH"), runpath};
    char *path = NULL;

    if (strchr(name, '/'))
        return kind_of(name) == search->kind ? text_copy(name) : NULL;
    for (size_t i = 0; !path && i < COUNT_OF(first); i++)
        path = find_in(search, first[i], name);
    for (size_t i = 0; !path && i < search->system_folders.count; i++)
        path = find_in(search, search->system_folders.items[i], name);
    return path;
}

static void add_libraries_of(struct library_search *search, size_t index)
{
    struct dependencies dependencies = read_dependencies(search->found.items[index]);
    AUTO_FREE char *rpaths = dependencies.runpath ? NULL : text_copy(dependencies.rpath);

    if (search->rpaths.items[index])
        text_append(&rpaths, ":", search->rpaths.items[index]);
    vector_each(name, &dependencies.names) {
        if (text_list_has(&search->names, *name) || search->names.count >= MOST_FILES)
            continue;

        char *path = find_library(search, rpaths, dependencies.runpath, *name);
        vector_push(&search->names, text_copy(*name));
        if (path) {
            vector_push(&search->found, path);
            vector_push(&search->rpaths, text_copy(rpaths));
        }
    }
    free_dependencies(&dependencies);
}

text_list needed_files(const char *program)
{
    struct library_search search = {.kind = kind_of("/proc/self/exe")};
    char *real = search.kind && kind_of(program) == search.kind ? realpath(program, NULL) : NULL;
    if (!real)
        return search.found;

    add_configured_folders(&search.system_folders, "/etc/ld.so.conf.d/*.conf");
    add_configured_folders(&search.system_folders, "/etc/ld.so.conf");
    vector_push(&search.system_folders,
                text_copy("/lib64:/usr/lib64:/lib:/usr/local/lib:/usr/lib"));

    vector_push(&search.found, real);
    vector_push(&search.rpaths, NULL);
    for (size_t i = 0; i < search.found.count; i++)
        add_libraries_of(&search, i);

    text_list_free(&search.system_folders);
    text_list_free(&search.names);
    text_list_free(&search.rpaths);
    return search.found;
}
