#include "capture/table.h"

const struct source *const source_table[] = {
    &calls_source, &syscalls_source, &swo_source, &samples_source, &gdb_source, &pt_source,
    &qemu_source,  &rtt_source,      NULL,
};

const struct source *source_table_find(const char *name, struct error *error)
{
    AUTO_FREE char *names = NULL;

    for (const struct source *const *source = source_table; *source; source++) {
        if (strcmp((*source)->name, name) == 0)
            return *source;
        text_append(&names, ", ", (*source)->name);
    }

    error_set(error, ERROR_USAGE, "there is no source '%s'", name);
    error_advise(error, "name one first, as in `sonde record calls -- ./app`; there are: %s",
                 names);
    return NULL;
}
