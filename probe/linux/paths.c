#include "paths.h"

#include "process.h"
#include "threads.h"
#include "waiting.h"

#include <fcntl.h>
#include <sys/auxv.h>

static char executable_path[SONDE_PATH_SIZE];

SONDE_LOCAL char *put_hex(char *text, uintptr_t value)
{
    if (value >> 4)
        text = put_hex(text, value >> 4);
    *text = "0123456789abcdef"[value & 15];
    return text + 1;
}

/* Cuts the text to end before `limit`. Returns where its NUL is. */
SONDE_LOCAL char *put_text(char *place, const char *limit, const volatile char *text)
{
    for (; text && *text && place < limit - 1; text++)
        *place++ = *text;
    *place = '\0';
    return place;
}

SONDE_LOCAL bool read_link(const char *link, char *path)
{
    long size = system_call(SYS_readlinkat, AT_FDCWD, (long)link, (long)path, SONDE_PATH_SIZE - 1);

    path[size > 0 ? size : 0] = '\0';
    return size > 0;
}

void sonde_paths_start(void)
{
    bool is_found = sonde_self.known_answer == SONDE_ANSWER_UNFILTERED &&
                    read_link("/proc/self/exe", executable_path);

    /* Given no path, the recorder looks in /proc itself, if it knows this process. */
    if (!is_found && !sonde_process_shares_ids())
        put_text(executable_path, executable_path + SONDE_PATH_SIZE,
                 (const char *)getauxval(AT_EXECFN));
}

/* A relative name was relative to a folder that the program may have left since. */
SONDE_LOCAL bool find_mapped_path(uintptr_t start, uintptr_t end, char *path)
{
    uintptr_t in_page = getauxval(AT_PAGESZ) - 1;
    char link[64];
    char *next = put_text(link, link + sizeof(link), "/proc/self/map_files/");

    next = put_hex(next, start & ~in_page);
    *next++ = '-';
    *put_hex(next, (end - 1 + in_page) & ~in_page) = '\0';
    return read_link(link, path);
}

bool sonde_paths_find(const struct dl_phdr_info *info, uintptr_t start, uintptr_t end,
                      char path[SONDE_PATH_SIZE])
{
    bool is_executable = (uintptr_t)info->dlpi_phdr == getauxval(AT_PHDR);
    const char *name = is_executable ? executable_path : info->dlpi_name;
    char *next = path;

    if (name && *name && *name != '/' && sonde_waiting_for_leave(SONDE_PATIENTLY)) {
        if (find_mapped_path(start, end, path))
            return sonde_process_shares_paths();

        long size = system_call(SYS_getcwd, (long)path, SONDE_PATH_SIZE - 1, 0, 0);
        if (size > 0) {
            next += size;
            next[-1] = '/';
        }
    }
    put_text(next, path + SONDE_PATH_SIZE, name);
    return sonde_process_shares_paths() && *path == '/';
}
