/*
 * The records that the kernel writes to a ring, and perf to a file; see perf_event_open(2).
 * Numbers are in this machine's byte order, and need not be aligned.
 */
#ifndef DECODE_PERF_RECORD_H
#define DECODE_PERF_RECORD_H

#include "base/bytes.h"
#include "model/catalog.h"

#include <linux/perf_event.h>

/* Those that perf adds: tools/perf/Documentation/perf.data-file-format.txt. */
enum perf_tool_record {
    PERF_TOOL_FIRST = 64,
    PERF_TOOL_ATTRIBUTES = 64,
    PERF_TOOL_EVENT_TYPE = 65,
    PERF_TOOL_TRACING_DATA = 66,
    PERF_TOOL_BUILD_ID = 67,
    PERF_TOOL_FINISHED_ROUND = 68,
    PERF_TOOL_AUXTRACE_INFO = 70,
    PERF_TOOL_AUXTRACE = 71,
    PERF_TOOL_EVENT_UPDATE = 78,
    PERF_TOOL_FEATURE = 80,
    PERF_TOOL_COMPRESSED = 81,
    PERF_TOOL_COMPRESSED_2 = 83,
};

#define PERF_NO_ID UINT32_MAX

/* In a KSYMBOL record. */
#define PERF_KSYMBOL_BPF 1
#define PERF_KSYMBOL_UNREGISTER 1

/* PERF_FORMAT_LOST, which headers before Linux 6.0 lack. */
#define PERF_READ_LOST (1U << 4)

/* The fields that end every record but a sample, if the event sets sample_id_all. */
#define PERF_TRAILER_FIELDS                                                        \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

struct perf_record {
    uint32_t type;
    uint16_t misc;
    struct bytes body;                        /* what follows the header */
    const struct perf_event_attr *attributes; /* of the event that wrote it; never null */

    /* In a file. A record that was compressed has the offset of the one that held it. */
    uint64_t offset;
    uint64_t payload_offset; /* of the bytes that follow AUXTRACE and TRACING_DATA */
    uint64_t payload_size;
};

/* Who wrote a record, and when. What the event did not ask for is PERF_NO_ID, or a time of 0. */
struct perf_origin {
    uint32_t pid;
    uint32_t tid;
    uint32_t cpu;
    uint64_t time;
};

/* What whoever unwound the user's part of a chain knows of its last frame. */
enum chain_end {
    CHAIN_END_UNKNOWN, /* the kernel followed frame pointers as far as they went */
    CHAIN_END_ROOT,    /* the tables say that it has no caller */
    CHAIN_END_LOST,    /* tables or frame pointers led nowhere, as at some threads' roots too */
    CHAIN_END_CUT,     /* there were more frames */
};

struct perf_sample {
    struct perf_origin origin;
    uint64_t address;
    uint64_t period;
    uint64_t counter_id; /* 0 unless the sample holds its event's count so far, as with :S */
    uint64_t counter_value;
    struct bytes chain; /* words: addresses from the top down, and PERF_CONTEXT_ markers */

    uint64_t register_abi;  /* PERF_SAMPLE_REGS_ABI_NONE if there are no user registers */
    struct bytes registers; /* a word for each bit of sample_regs_user */
    struct bytes stack;     /* a copy of the user stack, from its pointer up */

    struct bytes interrupted_registers; /* of 64-bit code, for sample_regs_intr */

    enum chain_end chain_end;
};

struct perf_mapping {
    uint32_t pid;
    uint32_t tid;
    uint64_t start;
    uint64_t size;
    uint64_t offset;
    struct module module; /* its path points into the record */
    uint64_t inode;       /* these two are 0 if there is a build id, or the record is older */
    uint64_t generation;
};

/* As bytes_fixed(bytes, 8), for loops that read little else. */
static inline uint64_t perf_word(struct bytes *bytes)
{
    uint64_t word;
    if (UNLIKELY(bytes_left(bytes) < sizeof(word))) {
        bytes->next = bytes->end;
        bytes->failed = true;
        return 0;
    }

    memcpy(&word, bytes->next, sizeof(word));
    bytes->next += sizeof(word);
    return word;
}

/* Whether it is cpu-clock or task-clock, whose periods are in nanoseconds. */
static inline bool perf_event_is_clock(const struct perf_event_attr *event)
{
    return event->type == PERF_TYPE_SOFTWARE && event->config <= PERF_COUNT_SW_TASK_CLOCK;
}

/* Takes one whole record's header and body. Returns false, taking nothing, if there is none. */
bool perf_record_take(struct bytes *bytes, struct perf_record *record);

struct perf_origin perf_record_origin(const struct perf_record *record);
uint64_t perf_record_time(const struct perf_record *record);

/* The id of the event that wrote it, or 0. All of a file's events keep it in the same place. */
uint64_t perf_record_event_id(const struct perf_record *record);

/* Returns false if it is malformed. The sample points into the record. */
bool perf_record_sample(const struct perf_record *record, struct perf_sample *sample);

/* Of MMAP or MMAP2. Returns false if it is malformed, or maps no code. */
bool perf_record_mapping(const struct perf_record *record, struct perf_mapping *mapping);

/* A text that ends in NUL within the bytes, or null. */
const char *perf_text(struct bytes bytes);

/* In lower case; null for a type that has no name here. */
const char *perf_record_name(uint32_t type);

#endif
