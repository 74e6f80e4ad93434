/*
 * QEMU refuses a plugin whose version is outside its own range, and tells the range only
 * afterwards. So the version is chosen as the plugin is loaded, from what can be seen of this QEMU.
 */
#include "interface.h"

#include <link.h>
#include <string.h>

#define RELEASE(major, minor, patch) ((major)*1000000UL + (minor)*1000UL + (patch))

/* The work towards 11.1 goes by this number. */
#define FIRST_RELEASE_WITHOUT_IDS RELEASE(11, 0, 50)

#define LONGEST_BANNER 200

int qemu_plugin_version;

/* Reads "11.1.0". Returns 0 for anything else. */
static unsigned long parse_release(const char *text)
{
    unsigned long release = 0;

    for (int part = 0; part < 3; part++) {
        unsigned long number = 0;
        const char *start = text;

        while (*text >= '0' && *text <= '9' && text < start + 3)
            number = number * 10 + (unsigned long)(*text++ - '0');
        if (text == start || (part < 2 && *text++ != '.'))
            return 0;
        release = release * 1000 + number;
    }
    return release;
}

/* Finds what --version prints. */
static unsigned long find_release(const char *next, const char *end)
{
    static const char word[] = " version ";

    while ((next = memmem(next, (size_t)(end - next), word, strlen(word)))) {
        next += strlen(word);
        if (end - next < LONGEST_BANNER)
            break;
        if (parse_release(next) && memmem(next, strnlen(next, LONGEST_BANNER), "Bellard", 7))
            return parse_release(next);
    }
    return 0;
}

/* The first module is the program. */
static int search_program(struct dl_phdr_info *module, size_t size, void *result)
{
    unsigned long *release = result;
    (void)size;

    for (size_t i = 0; i < module->dlpi_phnum && !*release; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        const char *start = (const char *)(module->dlpi_addr + segment->p_vaddr);

        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R)
            *release = find_release(start, start + segment->p_filesz);
    }
    return 1;
}

__attribute__((constructor)) static void choose_version(void)
{
    unsigned long release = 0;

    /* No function came or went with version 7. */
    if (qemu_plugin_set_pc)
        dl_iterate_phdr(search_program, &release);

    if (release >= FIRST_RELEASE_WITHOUT_IDS)
        qemu_plugin_version = FIRST_WITHOUT_IDS;
    else
        qemu_plugin_version = qemu_plugin_scoreboard_new ? FIRST_WITH_SCOREBOARDS : 1;
}
