/* SONDE_FUZZ names the target: one of these, or an input format. */
#include "fuzz.h"
#include "input/table.h"
#include "symbols/list.h"

static const struct {
    const char *name;
    void (*run)(struct bytes input);
} other_targets[] = {
    {"region", fuzz_region},
    {"symbols", fuzz_symbol_list},
    {"gdb", fuzz_gdb_replies},
    {"tcl", fuzz_tcl_replies},
};

FILE *fuzz_nowhere(void)
{
    static FILE *nowhere;

    if (!nowhere)
        nowhere = fopen("/dev/null", "w");
    return nowhere;
}

void fuzz_load_library(struct library *library)
{
    static const char list[] = "00000000 T start\n00000100 T sonde_anchor\n00001000 T main\n"
                               "00001100 t spl0\n00002000 T __profiler_map_info\n"
                               "08000000 T reset\n08000200 W delay\n08010000 D data\n";
    const char *elf = getenv("SONDE_FUZZ_ELF");
    byte_buffer text = {0};
    struct error error;

    *library = (struct library){0};
    if (elf)
        vector_push(&library->given, image_open(elf, &library->search, &error));
    buffer_put(&text, list, strlen(list));
    vector_push(&library->given, symbol_list_parse(text, "list", &error));
    assert(library->given.items[0]);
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

    int format = table_find_format(name, &error);
    assert(format >= 0);
    fuzz_file(format_table[format], bytes_over(data, size));
    return 0;
}
