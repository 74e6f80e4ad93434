/* How a recording keeps a trace: the channels of its raw bytes. These numbers are stored. */
#ifndef DECODE_PT_FORMATS_RECORDED_H
#define DECODE_PT_FORMATS_RECORDED_H

#include "decode/pt/trace.h"

/* A processor's packets. After each loss they go on in another channel. */
#define PT_MOST_CPUS 65536
#define PT_CHANNEL(cpu, losses) \
    ((cpu) + (losses) % (RAW_FIRST_LASTING_CHANNEL / PT_MOST_CPUS) * PT_MOST_CPUS)

/* Varints in the order of struct pt_timing; whether branches are off; the --comm name. */
#define PT_CHANNEL_DESCRIPTION RAW_FIRST_LASTING_CHANNEL

/* The kernel's records, each ending in PT_RECORD_FIELDS. */
#define PT_CHANNEL_RECORDS (RAW_FIRST_LASTING_CHANNEL + 1)
#define PT_RECORD_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

#define PT_CHANNEL_VDSO (RAW_FIRST_LASTING_CHANNEL + 2)           /* an ELF file */
#define PT_CHANNEL_KERNEL_SYMBOLS (RAW_FIRST_LASTING_CHANNEL + 3) /* /proc/kallsyms */
#define PT_CHANNEL_KERNEL_CODE                                        \
    (RAW_FIRST_LASTING_CHANNEL + 4) /* a varint address, a field; ... \
                                     */

void pt_recorded_describe(byte_buffer *output, const struct pt_timing *timing, bool has_no_branches,
                          const char *only_name);

struct stream *pt_recorded_decode(const struct raw_recording *recording, struct error *error);
bool pt_recorded_dump(const struct raw_recording *recording, FILE *output, struct error *error);

#endif
