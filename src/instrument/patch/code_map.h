/*
 * A binary's code: where its functions lie, and every place that control can reach other than from
 * the instruction before. Where that is in doubt, a place counts as reached.
 */
#ifndef INSTRUMENT_PATCH_CODE_MAP_H
#define INSTRUMENT_PATCH_CODE_MAP_H

#include "instrument/patch/machine.h"
#include "symbols/unwind_table.h"

#define NO_PIECE UINT32_MAX

enum piece_flag {
    PIECE_NAMED = 1 << 0,
    PIECE_COLD = 1 << 1,        /* by its name */
    PIECE_CALLED = 1 << 2,      /* or its address is taken */
    PIECE_JUMPED_TO = 1 << 3,   /* at its start, as a tail call would */
    PIECE_LABELLED = 1 << 4,    /* code takes an address inside it */
    PIECE_LISTED = 1 << 5,      /* data holds an address inside it */
    PIECE_HOLDS_DATA = 1 << 6,  /* or what cannot be decoded */
    PIECE_HAS_TABLE = 1 << 7,   /* of distances to its labels */
    PIECE_RESTARTABLE = 1 << 8, /* the kernel knows some of it by address, for rseq */
    PIECE_PART = 1 << 9,        /* it is no function, but only part of one */
};

/* A stretch of code with one symbol or one entry in the unwinding tables. */
struct code_piece {
    uint32_t start;
    uint32_t end;
    uint32_t exception_table; /* its LSDA, or 0 */
    uint32_t owner;           /* of a part: the function, if one is known */
    uint32_t next_part;       /* of the same function */
    unsigned flags;
};

enum byte_flag {
    BYTE_TARGET = 1 << 0,
    BYTE_SPARE = 1 << 1, /* padding that never runs */
};

typedef VECTOR(struct operation) operation_list;

struct code_map {
    const struct image *image;
    const struct patch_machine *machine;
    bool is_fixed;        /* it is not position-independent, so any number may be an address */
    bool throws_on_fault; /* as with -fnon-call-exceptions */

    uint32_t start; /* of all its code */
    uint32_t end;
    uint8_t *bytes; /* a set of enum byte_flag for each */
    VECTOR(struct code_piece) pieces;
    unwind_table rows;
};

/* The image must outlive the map. Free the map whether or not this succeeds. */
bool code_map_build(struct code_map *map, const struct image *image, struct error *error);
void code_map_free(struct code_map *map);

/* The index of the piece that holds an address, or NO_PIECE. */
uint32_t code_map_find(const struct code_map *map, uint64_t address);

static inline bool code_map_is(const struct code_map *map, uint64_t address, enum byte_flag flag)
{
    return address >= map->start && address < map->end && map->bytes[address - map->start] & flag;
}

/* Notes that control may come to an address, and gives its piece one of two sets of flags. */
void code_map_add_target(struct code_map *map, uint64_t address, unsigned at_start,
                         unsigned inside);

/* Appends the instructions from `start` to `end`. Returns false if some bytes are none. */
bool code_map_decode(const struct code_map *map, uint32_t start, uint32_t end,
                     operation_list *operations);

struct frame_rule code_map_rule_at(const struct code_map *map, uint32_t address);

/* Whether the stack is as the caller left it, as far as the tables say. */
bool code_map_is_frameless(const struct code_map *map, uint32_t address);

#endif
