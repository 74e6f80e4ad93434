/* SONDE_FUZZ names the target: one of these, or an input format. */
#include "decode/table.h"
#include "fuzz.h"
#include "symbols/list.h"

static const struct {
    const char *name;
    void (*run)(struct bytes input);
} other_targets[] = {
    {"archive", fuzz_archive},     {"itm", fuzz_itm},
    {"tpiu", fuzz_tpiu},           {"region", fuzz_region},
    {"symbols", fuzz_symbol_list}, {"gdb", fuzz_gdb_replies},
    {"tcl", fuzz_tcl_replies},     {"signature", fuzz_signature},
    {"qemu", fuzz_qemu},           {"rtt", fuzz_rtt},
    {"go", fuzz_go_table},         {"jit", fuzz_jit},
    {"frames", fuzz_unwind_table}, {"prologue", fuzz_prologue},
    {"server", fuzz_server},
};

FILE *fuzz_nowhere(void)
{
    static FILE *nowhere;

    if (!nowhere)
        nowhere = fopen("/dev/null", "w");
    return nowhere;
}

static struct image *parse_list(const char *list)
{
    byte_buffer text = {0};
    struct error error;

    buffer_put(&text, list, strlen(list));
    struct image *image = symbol_list_parse(text, "list", &error);
    assert(image);
    return image;
}

void fuzz_load_images(struct image_cache *images)
{
    static const char program[] = "00000000 T start\n00000100 T sonde_anchor\n00001000 T main\n"
                                  "00001100 t spl0\n00002000 T __profiler_map_info\n"
                                  "08000000 T reset\n08000200 W delay\n08010000 D data\n";
    static const char kernel[] = "ffffffff81000000 T _text\nffffffff81000100 T vfs_read\n"
                                 "ffffffff81000200 T _raw_spin_unlock_irqrestore\n"
                                 "ffffffff81000300 T _etext\nffffffffc0000000 t probe\t[driver]\n";
    const char *elf = getenv("SONDE_FUZZ_ELF");
    struct error error;

    *images = (struct image_cache){0};
    if (elf)
        image_cache_give(images, image_cache_keep(images, image_open(elf, &images->search, &error)),
                         0);
    image_cache_give(images, image_cache_keep(images, parse_list(program)), 0);
    assert(images->given.items[0]);

    /* The real one takes a second to read. */
    images->running_kernel = image_cache_keep(images, parse_list(kernel));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *name = getenv("SONDE_FUZZ");
    struct error error;

    assert(name);
    for (size_t i = 0; i < COUNT_OF(other_targets); i++) {
        if (strcmp(other_targets[i].name, name) == 0) {
            other_targets[i].run(bytes_over(data, size));
            return 0;
        }
    }

    int format = format_table_find(name, &error);
    assert(format >= 0);
    fuzz_file(format_table[format], bytes_over(data, size));
    return 0;
}
