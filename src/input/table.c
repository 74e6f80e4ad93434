#include "input/table.h"

#include "input/native.h"
#include "sources/addresses/addresses.h"
#include "sources/calls/calls.h"
#include "sources/calls/copied.h"
#include "sources/gdb/gdb.h"
#include "sources/gmon/gmon.h"
#include "sources/optee/optee.h"
#include "sources/samples/samples.h"
#include "sources/swo/swo.h"
#include "sources/syscalls/syscalls.h"
#include "sources/teeperf/teeperf.h"

const struct source *const source_table[] = {
    &calls_source, &syscalls_source, &swo_source, &samples_source, &gdb_source, NULL,
};

const struct format *const format_table[] = {
    /* With a magic number. */
    &native_format,
    &copied_format,
    &perf_data_format,
    &optee_format,
    /* Known by their shape, the surest first. */
    &teeperf_format,
    &gmon_format,
    &addresses_format,
    &swo_format,
    NULL,
};

const struct source *table_find_source(const char *name, struct error *error)
{
    char *names = NULL;

    for (const struct source *const *source = source_table; *source; source++) {
        if (strcmp((*source)->name, name) == 0) {
            free(names);
            return *source;
        }
        text_append(&names, ", ", (*source)->name);
    }

    error_set(error, "there is no source '%s'", name);
    error_advise(error, "name one first, as in `sonde record calls -- ./app`; there are: %s",
                 names);
    free(names);
    return NULL;
}

char *table_format_names(void)
{
    char *names = NULL;

    for (const struct format *const *format = format_table; *format; format++)
        text_append(&names, ", ", (*format)->name);
    return names;
}

int table_find_format(const char *name, struct error *error)
{
    for (int i = 0; format_table[i]; i++) {
        if (strcmp(format_table[i]->name, name) == 0)
            return i;
    }

    char *names = table_format_names();
    error_set(error, "there is no input format '%s'", name);
    error_advise(error, "there are: %s", names);
    free(names);
    return -1;
}
