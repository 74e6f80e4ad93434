#include "decode/perf/record.h"

#include "base/units.h"

#define WORD sizeof(uint64_t)
#define BRANCH_WORDS 3
#define MMAP2_IDENTITY_SIZE 24
#define MMAP2_BUILD_ID_START 4
#define MMAP2_INODE_START 8

/* Newer than the oldest headers that this builds with. */
#define BRANCH_HARDWARE_INDEX (1U << 17)
#define BRANCH_COUNTERS (1U << 19)

static uint64_t word_if(struct bytes *bytes, uint64_t is_present)
{
    return is_present ? perf_word(bytes) : 0;
}

static inline struct bytes take_items(struct bytes *bytes, uint64_t count, size_t size)
{
    const uint8_t *start = bytes_take(bytes, count > UINT16_MAX ? UINT64_MAX : count * size);
    return bytes_over(start, start ? count * size : 0);
}

static size_t count_bits(uint64_t bits)
{
    return (size_t)__builtin_popcountll(bits);
}

bool perf_record_take(struct bytes *bytes, struct perf_record *record)
{
    struct perf_event_header header;
    if (bytes_left(bytes) < sizeof(header))
        return false;

    memcpy(&header, bytes->next, sizeof(header));
    if (header.size < sizeof(header) || header.size > bytes_left(bytes))
        return false;

    *record = (struct perf_record){.type = header.type, .misc = header.misc};
    record->body.next = bytes->next + sizeof(header);
    record->body.end = bytes->next += header.size;
    return true;
}

/* A sample starts with these fields, and a trailer holds some of them in the same order. */
static ALWAYS_INLINE uint64_t take_identity(struct bytes *bytes, uint64_t fields,
                                            struct perf_sample *sample)
{
    sample->address = word_if(bytes, fields & PERF_SAMPLE_IP);
    uint64_t task = fields & PERF_SAMPLE_TID ? perf_word(bytes) : UINT64_MAX;
    sample->origin.pid = (uint32_t)task;
    sample->origin.tid = (uint32_t)(task >> 32);
    sample->origin.time = word_if(bytes, fields & PERF_SAMPLE_TIME);
    word_if(bytes, fields & PERF_SAMPLE_ADDR);
    uint64_t id = word_if(bytes, fields & PERF_SAMPLE_ID);
    word_if(bytes, fields & PERF_SAMPLE_STREAM_ID);
    sample->origin.cpu = fields & PERF_SAMPLE_CPU ? (uint32_t)perf_word(bytes) : PERF_NO_ID;
    return id;
}

static ALWAYS_INLINE uint64_t identify(const struct perf_record *record, struct perf_sample *sample)
{
    uint64_t fields = record->attributes->sample_type;
    struct bytes bytes = record->body;

    if (record->type == PERF_RECORD_SAMPLE) {
        uint64_t identifier = word_if(&bytes, fields & PERF_SAMPLE_IDENTIFIER);
        uint64_t id = take_identity(&bytes, fields, sample);
        return identifier ? identifier : id;
    }

    fields &= PERF_TRAILER_FIELDS;
    if (!record->attributes->sample_id_all || record->type >= PERF_TOOL_FIRST ||
        count_bits(fields) * WORD > bytes_left(&bytes))
        fields = 0;
    bytes.next = bytes.end - count_bits(fields) * WORD;
    uint64_t id = take_identity(&bytes, fields, sample);
    return fields & PERF_SAMPLE_IDENTIFIER ? perf_word(&bytes) : id;
}

struct perf_origin perf_record_origin(const struct perf_record *record)
{
    struct perf_sample sample;

    identify(record, &sample);
    return sample.origin;
}

uint64_t perf_record_time(const struct perf_record *record)
{
    struct perf_sample sample;

    identify(record, &sample);
    return sample.origin.time;
}

uint64_t perf_record_event_id(const struct perf_record *record)
{
    struct perf_sample sample;
    return identify(record, &sample);
}

/* Of a group's values it keeps the sampling event's, which is the first unless `id` is another's.
 */
static void take_counter(struct bytes *bytes, uint64_t format, uint64_t id,
                         struct perf_sample *sample)
{
    bool is_group = format & PERF_FORMAT_GROUP;
    uint64_t first = perf_word(bytes);

    word_if(bytes, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
    word_if(bytes, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    for (uint64_t i = 0; i < (is_group ? first : 1) && !bytes->failed; i++) {
        uint64_t value = is_group ? perf_word(bytes) : first;
        uint64_t counter = word_if(bytes, format & PERF_FORMAT_ID);

        word_if(bytes, format & PERF_READ_LOST);
        if (!i || counter == id) {
            sample->counter_id = counter;
            sample->counter_value = value;
        }
    }
}

static void skip_branches(struct bytes *bytes, uint64_t kinds)
{
    uint64_t count = perf_word(bytes);

    word_if(bytes, kinds & BRANCH_HARDWARE_INDEX);
    take_items(bytes, count, WORD * (BRANCH_WORDS + !!(kinds & BRANCH_COUNTERS)));
}

static struct bytes take_stack(struct bytes *bytes)
{
    uint64_t room = perf_word(bytes);
    struct bytes stack = take_items(bytes, room, 1);
    uint64_t used = word_if(bytes, room);

    return bytes_over(stack.next, MIN(used, bytes_left(&stack)));
}

/* A clock's frequency fixes its period. Another event's leaves it unknown. */
static uint64_t set_period(const struct perf_event_attr *event)
{
    if (!event->freq)
        return event->sample_period;
    return perf_event_is_clock(event) && event->sample_freq ? SECOND / event->sample_freq : 1;
}

static struct bytes take_interrupted_registers(struct bytes rest,
                                               const struct perf_event_attr *attributes)
{
    uint64_t fields = attributes->sample_type;

    word_if(&rest, fields & PERF_SAMPLE_WEIGHT_TYPE);
    word_if(&rest, fields & PERF_SAMPLE_DATA_SRC);
    word_if(&rest, fields & PERF_SAMPLE_TRANSACTION);
    bool is_wide = perf_word(&rest) == PERF_SAMPLE_REGS_ABI_64;
    return take_items(&rest, is_wide ? count_bits(attributes->sample_regs_intr) : 0, WORD);
}

bool perf_record_sample(const struct perf_record *record, struct perf_sample *sample)
{
    const struct perf_event_attr *attributes = record->attributes;
    uint64_t fields = attributes->sample_type;
    struct bytes bytes = record->body;

    uint64_t identifier = word_if(&bytes, fields & PERF_SAMPLE_IDENTIFIER);
    uint64_t id = take_identity(&bytes, fields, sample);
    sample->period = fields & PERF_SAMPLE_PERIOD ? perf_word(&bytes) : set_period(attributes);
    sample->counter_id = sample->counter_value = 0;
    sample->chain_end = CHAIN_END_UNKNOWN;
    if (fields & PERF_SAMPLE_READ)
        take_counter(&bytes, attributes->read_format, identifier ? identifier : id, sample);
    sample->chain = take_items(&bytes, word_if(&bytes, fields & PERF_SAMPLE_CALLCHAIN), WORD);
    if (fields & PERF_SAMPLE_RAW)
        bytes_take(&bytes, bytes_fixed(&bytes, sizeof(uint32_t)));
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(&bytes, attributes->branch_sample_type);

    sample->register_abi = word_if(&bytes, fields & PERF_SAMPLE_REGS_USER);
    sample->registers = sample->register_abi
                            ? take_items(&bytes, count_bits(attributes->sample_regs_user), WORD)
                            : bytes_over(NULL, 0);
    sample->stack = fields & PERF_SAMPLE_STACK_USER ? take_stack(&bytes) : bytes_over(NULL, 0);
    sample->interrupted_registers = fields & PERF_SAMPLE_REGS_INTR
                                        ? take_interrupted_registers(bytes, attributes)
                                        : bytes_over(NULL, 0);
    return !bytes.failed;
}

bool perf_record_mapping(const struct perf_record *record, struct perf_mapping *mapping)
{
    struct bytes body = record->body;
    uint64_t ids = perf_word(&body);

    *mapping = (struct perf_mapping){(uint32_t)ids, (uint32_t)(ids >> 32)};
    mapping->start = perf_word(&body);
    mapping->size = perf_word(&body);
    mapping->offset = perf_word(&body);
    if (record->type == PERF_RECORD_MMAP2) {
        const uint8_t *identity = bytes_take(&body, MMAP2_IDENTITY_SIZE);
        struct build_id *build_id = &mapping->module.build_id;
        perf_word(&body);
        if (identity && record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
            build_id->size = MIN(identity[0], MMAP2_IDENTITY_SIZE - MMAP2_BUILD_ID_START);
            memcpy(build_id->bytes, identity + MMAP2_BUILD_ID_START, build_id->size);
        } else if (identity) {
            struct bytes numbers =
                bytes_over(identity + MMAP2_INODE_START, MMAP2_IDENTITY_SIZE - MMAP2_INODE_START);
            mapping->inode = perf_word(&numbers);
            mapping->generation = perf_word(&numbers);
        }
    }
    mapping->module.path = (char *)perf_text(body);
    return mapping->module.path && !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
}

const char *perf_text(struct bytes bytes)
{
    return memchr(bytes.next, 0, bytes_left(&bytes)) ? (const char *)bytes.next : NULL;
}

const char *perf_record_name(uint32_t type)
{
    static const char *const from_kernel[] = {
        NULL,           "mmap",
        "lost",         "comm",
        "exit",         "throttle",
        "unthrottle",   "fork",
        "read",         "sample",
        "mmap2",        "aux",
        "itrace_start", "lost_samples",
        "switch",       "switch_cpu_wide",
        "namespaces",   "ksymbol",
        "bpf_event",    "cgroup",
        "text_poke",    "aux_output_hw_id",
    };
    static const char *const from_tool[] = {
        "attr",      "event_type",    "tracing_data", "build_id",       "finished_round",
        "id_index",  "auxtrace_info", "auxtrace",     "auxtrace_error", "thread_map",
        "cpu_map",   "stat_config",   "stat",         "stat_round",     "event_update",
        "time_conv", "feature",       "compressed",   "finished_init",  "compressed2",
    };

    if (type < COUNT_OF(from_kernel))
        return from_kernel[type];
    return type - PERF_TOOL_FIRST < COUNT_OF(from_tool) ? from_tool[type - PERF_TOOL_FIRST] : NULL;
}
