#include "decode/table.h"

#include "capture/calls/calls.h"
#include "capture/gdb/gdb.h"
#include "capture/pt/pt.h"
#include "capture/samples/samples.h"
#include "capture/swo/swo.h"
#include "capture/syscalls/syscalls.h"
#include "decode/addresses/addresses.h"
#include "decode/calls/enclave_dump.h"
#include "decode/gmon/gmon.h"
#include "decode/native/native.h"
#include "decode/optee/optee.h"
#include "decode/teeperf/teeperf.h"

const struct source *const source_table[] = {
    &calls_source, &syscalls_source, &swo_source, &samples_source, &gdb_source, &pt_source, NULL,
};

const struct format *const format_table[] = {
    /* With a magic number. */
    &native_format,
    &enclave_dump_format,
    &pt_perf_format,
    &perf_data_format,
    &optee_format,
    &pt_raw_format,
    &pt_sideband_format,
    /* Known by their shape, the surest first. */
    &teeperf_format,
    &gmon_format,
    &addresses_format,
    &pt_log_format,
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
