/*
 * What a JIT compiler says that it put where, and when: from a perf map or a jitdump. The formats
 * are in Linux's tools/perf/Documentation, as jit-interface.txt and jitdump-specification.txt.
 */
#ifndef SYMBOLS_JIT_CODE_H
#define SYMBOLS_JIT_CODE_H

#include "base/bytes.h"
#include "base/string_map.h"
#include "base/units.h"

/* The module of all such functions. They have no address, and one name is one function. */
#define JIT_MODULE_PATH "[jit]"

struct jit_range {
    uint64_t start;
    uint64_t end;
    const char *name;          /* null if code was moved away from here */
    struct time_range arrival; /* it came at some time in here */
    uint64_t uses;
    uint64_t last_use;
};

/* Of one file. All zero is an empty one. */
struct jit_code {
    VECTOR(struct jit_range) ranges; /* in order of arrival */
    VECTOR(id_list) buckets;         /* the ranges that touch one stretch of addresses */
    struct map buckets_by_address;
    struct string_map names;
    size_t memory; /* roughly, in bytes */

    bool has_header;
    bool has_own_clock;
    const char *fault; /* why no more is taken, such as "is damaged"; or null */
    uint64_t outdated; /* uses of ranges that later turned out to have been replaced by then */
};

struct jit_name {
    const char *name; /* it lasts as long as the code does; null if there is none */
    bool is_doubtful; /* other code may have been there at that time */
};

/*
 * Each takes the file's next bytes, which were written at some time in `written`, and returns how
 * far to go on. That stops before an unfinished entry, and may pass the end to skip machine code.
 */
uint64_t jit_code_take_map(struct jit_code *code, struct bytes text, struct time_range written);

/* The records' own times are used if they, and the samples, are on CLOCK_MONOTONIC. */
uint64_t jit_code_take_dump(struct jit_code *code, struct bytes bytes, struct time_range written,
                            bool is_monotonic);

struct jit_name jit_code_find(struct jit_code *code, uint64_t address, uint64_t time);

/* The same, but if nothing had arrived by then, what came next with no exact time of its own. */
struct jit_name jit_code_find_late(struct jit_code *code, uint64_t address, uint64_t time);

void jit_code_free(struct jit_code *code);

#endif
