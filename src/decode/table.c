#include "decode/table.h"

#include "decode/coresight/playback.h"
#include "decode/pt/formats/recorded.h"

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
    &pprof_format,
    &teeperf_format,
    &gmon_format,
    &callgrind_format,
    &perf_script_format,
    &addresses_format,
    &pt_log_format,
    &folded_format,
    &swo_format,
    NULL,
};

static const struct raw_decoder raw_decoders[] = {
    {"pt", pt_recorded_decode, pt_recorded_dump},
    {"swo", playback_decode, playback_dump},
};

char *format_table_names(void)
{
    char *names = NULL;

    for (const struct format *const *format = format_table; *format; format++)
        text_append(&names, ", ", (*format)->name);
    return names;
}

int format_table_find(const char *name, struct error *error)
{
    for (int i = 0; format_table[i]; i++) {
        if (strcmp(format_table[i]->name, name) == 0)
            return i;
    }

    AUTO_FREE char *names = format_table_names();
    error_set(error, ERROR_USAGE, "there is no input format '%s'", name);
    error_advise(error, "there are: %s", names);
    return -1;
}

const struct raw_decoder *raw_decoder_find(const char *source)
{
    for (size_t i = 0; i < COUNT_OF(raw_decoders); i++) {
        if (strcmp(raw_decoders[i].source, source) == 0)
            return &raw_decoders[i];
    }
    return NULL;
}
