#include "decode/teeperf/header.h"

#define VERSION 1
#define FLAG_THREADS (UINT64_C(1) << 16)
#define FLAG_ON (UINT64_C(1) << 31 | UINT64_C(1) << 63) /* where it is, and where it was meant */

#define SMALLEST_PAGE 4096
#define LOWEST_MAPPING 0x10000
#define LARGEST_PID (UINT64_C(1) << 32)
#define LARGEST_LOG (UINT64_C(1) << 48)

enum word {
    WORD_COUNTER,
    WORD_FLAGS,
    WORD_MAPPING,
    WORD_PID,
    WORD_SIZE,
    WORD_CLAIMED,
    WORD_ANCHOR,
    WORDS,
};

static bool read_words(struct bytes start, uint64_t words[WORDS])
{
    for (size_t i = 0; i < WORDS; i++)
        words[i] = bytes_fixed(&start, sizeof(uint64_t));
    return !start.failed;
}

/* Every older header has its own address, and ends in the size and a pointer into the log. */
static bool has_old_layout(const uint64_t words[WORDS])
{
    static const struct {
        size_t mapping;
        size_t pointer;
    } layouts[] = {{2, 5}, {0, 5}, {1, 4}};

    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        uint64_t mapping = words[layouts[i].mapping];
        const uint64_t *pointer = &words[layouts[i].pointer];
        if (mapping >= LOWEST_MAPPING && mapping % SMALLEST_PAGE == 0 && *pointer > mapping &&
            *pointer - mapping <= pointer[-1] && pointer[-1] < LARGEST_LOG && pointer[-2] &&
            pointer[-2] < LARGEST_PID)
            return true;
    }
    return false;
}

static bool has_current_layout(const uint64_t words[WORDS])
{
    return (words[WORD_FLAGS] & ~(FLAG_THREADS | FLAG_ON)) == VERSION &&
           words[WORD_MAPPING] % SMALLEST_PAGE == 0 && words[WORD_PID] < LARGEST_PID &&
           words[WORD_SIZE] >= TEEPERF_HEADER_SIZE && words[WORD_SIZE] < LARGEST_LOG;
}

bool teeperf_recognise(struct bytes start)
{
    uint64_t words[WORDS];

    return read_words(start, words) && (has_current_layout(words) || has_old_layout(words));
}

bool teeperf_parse_header(struct bytes start, struct teeperf_header *header, struct error *error)
{
    uint64_t words[WORDS];
    if (!read_words(start, words))
        return error_set(error, ERROR_MALFORMED, "it is shorter than a TEE-perf log's header");

    if (has_old_layout(words)) {
        error_set(error, ERROR_UNSUPPORTED,
                  "it is a TEE-perf log in a layout from before November 2018");
        return error_advise(error,
                            "record again, with a later TEE-perf or with `sonde record calls`");
    }
    if (!has_current_layout(words))
        return error_set(error, ERROR_MALFORMED,
                         "it does not start as a TEE-perf log of version %d does", VERSION);

    *header = (struct teeperf_header){
        .pid = words[WORD_PID],
        .size = words[WORD_SIZE],
        .claimed = words[WORD_CLAIMED],
        .anchor = words[WORD_ANCHOR],
        .record_size =
            words[WORD_FLAGS] & FLAG_THREADS ? TEEPERF_LONG_RECORD : TEEPERF_SHORT_RECORD,
    };
    return true;
}
