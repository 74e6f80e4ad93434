/*
 * Walks the current thread's user stack, by each module's table where it has one, and otherwise by
 * frame pointers. What no row can describe is left to the recorder, with a copy of the stack.
 *
 * Global functions are verified once, and not for each path to them. They take only scalars.
 */
#ifndef CAPTURE_SAMPLES_BPF_UNWINDER_H
#define CAPTURE_SAMPLES_BPF_UNWINDER_H

#include "capture/samples/bpf/layout.h"
#include "capture/samples/bpf/structures.h"

#define CACHE_BITS 10
#define CHAIN_WORDS 1024 /* a power of two, with room for both parts of a stack */
#define COPY_PIECE 4096  /* no page is smaller */
#define WINDOW_SIZE 512
#define NO_WINDOW 1
#define STUB_SIZE 16
#define STUB_PUSHED 11 /* a stub has pushed a word by this offset */

/* A sighting is made here. One program can interrupt another, so each has its own. */
struct workbench {
    uint64_t registers[REGISTER_WORDS];
    struct code_list list;
    uint64_t pc;
    uint64_t stack_pointer;
    uint64_t frame_pointer;
    uint64_t frame_pointer_place; /* where its value is, if that has yet to be read; or 0 */
    uint64_t link;
    uint64_t window_start;
    uint64_t window[WINDOW_SIZE / ROW_WORD];

    struct bpf_sighting sighting;
    uint64_t words[CHAIN_WORDS + MOST_REGISTERS + STACK_COPY_SIZE / ROW_WORD];
};

/* A sighting with a deep stack moves here. It is too large for a value of a per-CPU map. */
struct long_sighting {
    struct bpf_sighting sighting;
    uint64_t words[2 * MOST_KERNEL_FRAMES + MOST_REGISTERS + LONG_COPY_SIZE / ROW_WORD];
};

union packed_rule {
    struct frame_rule rule;
    uint32_t bits;
};

struct cached_rule {
    uint64_t address;
    uint32_t version;
    union packed_rule packed;
};

struct rule_cache {
    struct cached_rule entries[1 << CACHE_BITS];
};

#define BENCHES SIGHTING_FILE

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, BENCHES);
    __type(key, uint32_t);
    __type(value, struct workbench);
} benches SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, BENCHES);
    __type(key, uint32_t);
    __type(value, struct rule_cache);
} caches SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, MOST_ROWS);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct unwind_row));
} rows SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, MOST_CODE_RANGES);
    __type(key, uint32_t);
    __type(value, struct listed_range);
} ranges SEC(".maps");

/* The recorder gives it an entry for each processor. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct long_sighting);
} long_sightings SEC(".maps");

static __always_inline struct long_sighting *own_long_sighting(void)
{
    uint32_t processor = bpf_get_smp_processor_id();
    return bpf_map_lookup_elem(&long_sightings, &processor);
}

static __always_inline struct workbench *bench_of(uint32_t type)
{
    return bpf_map_lookup_elem(&benches, &type);
}

/* A step of a binary search. It has no branch, so the verifier has one path to follow. */
static __always_inline uint32_t advance_if_reached(uint32_t index, uint32_t distance,
                                                   uint64_t start, uint64_t address)
{
    uint64_t is_beyond = (address - start) >> 63;

    barrier_var(is_beyond);
    return index + (distance & ((uint32_t)is_beyond - 1));
}

/* Returns a rule's bits. */
__noinline long search_rows(uint32_t index, uint32_t count, uint32_t address)
{
#pragma nounroll
    for (uint32_t most = MOST_ROWS; most > 1 && count > 1; most /= 2) {
        uint32_t middle = index + count / 2;
        const struct unwind_row *row = bpf_map_lookup_elem(&rows, &middle);
        if (!row)
            break;

        index = advance_if_reached(index, count / 2, row->address, address);
        count -= count / 2;
    }

    const struct unwind_row *row = bpf_map_lookup_elem(&rows, &index);
    return row ? (union packed_rule){row->rule}.bits : 0;
}

/* Returns the index of the last range that starts at or before an address, or else the first. */
__noinline long search_ranges(uint32_t index, uint32_t count, uint64_t address)
{
#pragma nounroll
    for (uint32_t most = MOST_RANGES_OF_PROCESS; most > 1 && count > 1; most /= 2) {
        uint32_t middle = index + count / 2;
        const struct listed_range *range = bpf_map_lookup_elem(&ranges, &middle);
        if (!range)
            break;

        index = advance_if_reached(index, count / 2, range->start, address);
        count -= count / 2;
    }
    return index;
}

/* Returns false if the process's list lacks the address. */
static __always_inline bool find_rule(const struct workbench *bench, uint32_t type,
                                      uint64_t address, struct frame_rule *rule)
{
    uint32_t version = bench->list.version;
    struct rule_cache *cache = bpf_map_lookup_elem(&caches, &type);
    if (!cache || !version)
        return false;

    struct cached_rule *cached =
        &cache->entries[(address + version) * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS)];
    if (cached->address != address || cached->version != version) {
        uint32_t index = search_ranges(bench->list.first, bench->list.count, address);
        const struct listed_range *range = bpf_map_lookup_elem(&ranges, &index);
        if (!range || range->version != version || address < range->start || address >= range->end)
            return false;

        uint32_t count = range->row_count;
        uint32_t bits = count ? search_rows(range->first_row, count, address - range->bias) : 0;
        *cached = (struct cached_rule){address, version, {.bits = bits}};
    }
    *rule = cached->packed.rule;
    return true;
}

/* Several frames cost as little to read as one word. An aligned window lies within one page. */
static __always_inline bool read_word(struct workbench *bench, uint64_t *word, uint64_t address)
{
    uint64_t start = address & -(uint64_t)WINDOW_SIZE;

    if (start != bench->window_start) {
        bench->window_start = NO_WINDOW;
        if (bpf_probe_read_user(bench->window, WINDOW_SIZE, (const void *)start) != 0)
            return false;
        bench->window_start = start;
    }
    *word = bench->window[address % WINDOW_SIZE / ROW_WORD];
    return address % ROW_WORD == 0;
}

/* Most frames save the frame pointer and few use it, so it is read only when it is needed. */
static __always_inline uint64_t frame_pointer_of(struct workbench *bench)
{
    if (bench->frame_pointer_place &&
        !read_word(bench, &bench->frame_pointer, bench->frame_pointer_place))
        bench->frame_pointer = 0;
    bench->frame_pointer_place = 0;
    return bench->frame_pointer;
}

/* Moves the bench's registers to the caller's frame. Returns an enum walk_result. */
__noinline int step_out(uint32_t type, uint32_t is_return)
{
    struct workbench *bench = bench_of(type);
    struct frame_rule rule;
    if (!bench)
        return WALK_LOST;

    if (!find_rule(bench, type, bench->pc - is_return, &rule)) {
        bench->sighting.flags |= SEEN_UNKNOWN_CODE;
        return WALK_NEEDS_COPY;
    }
    if (rule.base == BASE_OUTERMOST)
        return WALK_ROOT;
    if (rule.base == BASE_COMPLEX)
        return WALK_NEEDS_COPY;

    bool is_guess = rule.base == BASE_UNDESCRIBED;
    if (is_guess)
        rule = (struct frame_rule){BASE_FRAME_POINTER, RETURN_BELOW_CFA, 2, 2};
    else if (rule.base == BASE_LINKAGE_STUB)
        rule.offset = bench->pc % STUB_SIZE >= STUB_PUSHED ? 2 : 1;

    uint64_t base =
        rule.base == BASE_FRAME_POINTER ? frame_pointer_of(bench) : bench->stack_pointer;
    uint64_t cfa = base + (uint64_t)rule.offset * ROW_WORD;
    uint64_t slot = cfa - (uint64_t)rule.slot * ROW_WORD;
    uint64_t place = rule.return_place == RETURN_BELOW_CFA    ? cfa - ROW_WORD
                     : rule.return_place == RETURN_ABOVE_SLOT ? slot + ROW_WORD
                                                              : slot;
    if (is_guess && base < bench->stack_pointer)
        return WALK_LOST;

    if (rule.return_place != RETURN_IN_REGISTER) {
        if (!read_word(bench, &bench->link, place))
            return WALK_LOST;
    } else if (is_return) {
        return WALK_LOST;
    }

    /* An epilogue's rule may name a slot that has been popped, and the register is then right. */
    if (rule.slot && rule.return_place != RETURN_IN_SLOT && slot >= bench->stack_pointer)
        bench->frame_pointer_place = slot;
    bench->stack_pointer = cfa;
    bench->pc = WITHOUT_SIGNATURE(bench->link);
    return bench->pc ? WALK_GOES_ON : is_guess ? WALK_LOST : WALK_ROOT;
}

static __always_inline void add_word(struct workbench *bench, uint64_t word)
{
    bench->words[bench->sighting.chain_words++ % CHAIN_WORDS] = word;
}

/* Appends the user's frames to the chain, and says in the sighting how they end. */
__noinline int walk_stack(uint32_t type)
{
    struct workbench *bench = bench_of(type);
    if (!bench)
        return 0;

    bench->pc = bench->registers[PC_WORD];
    bench->stack_pointer = bench->registers[STACK_POINTER_WORD];
    bench->frame_pointer = bench->registers[FRAME_POINTER_WORD];
    bench->frame_pointer_place = 0;
    bench->window_start = NO_WINDOW;
    bench->link = LINK_REGISTER(bench->registers);
    add_word(bench, CONTEXT_USER);
    add_word(bench, bench->pc);

    int result = IS_32_BIT(bench->registers) ? WALK_NEEDS_COPY : step_out(type, false);
#pragma nounroll
    for (uint32_t depth = 1; depth < MOST_USER_FRAMES && result == WALK_GOES_ON; depth++) {
        add_word(bench, bench->pc);
        result = step_out(type, true);
    }
    bench->sighting.walk = result == WALK_GOES_ON ? WALK_CUT : result;
    return 0;
}

/* Puts the registers and the top of the stack after the chain. Returns how many words they take. */
__noinline int copy_stack(uint32_t type)
{
    static const uint8_t order[] = PERF_REGISTERS;
    struct workbench *bench = bench_of(type);
    if (!bench)
        return 0;

    uint64_t *words = &bench->words[bench->sighting.chain_words % (2 * MOST_KERNEL_FRAMES)];
#pragma unroll
    for (uint32_t i = 0; i < sizeof(order); i++)
        words[i] = bench->registers[order[i]];

    /* A read fails whole, and the stack may end at any page. */
    char *copy = (char *)(words + MOST_REGISTERS);
    uint64_t start = bench->registers[STACK_POINTER_WORD];
    uint64_t size = COPY_PIECE - start % COPY_PIECE;
    if (bpf_probe_read_user(copy, size, (const void *)start) != 0)
        return MOST_REGISTERS;

#pragma unroll
    for (uint32_t piece = 1; piece < STACK_COPY_SIZE / COPY_PIECE; piece++) {
        if (bpf_probe_read_user(copy + size, COPY_PIECE, (const void *)(start + size)) != 0)
            break;
        size += COPY_PIECE;
    }
    bench->sighting.size = size;
    return MOST_REGISTERS + (size + ROW_WORD - 1) / ROW_WORD;
}

/*
 * Moves a sample whose copy is full to the long sighting, and copies on. Returns how many bytes of
 * the stack that has, or 0 if it is not to be used.
 */
__noinline int lengthen_copy(void)
{
    struct workbench *bench = bench_of(SIGHTING_SAMPLE);
    struct long_sighting *longer = own_long_sighting();
    if (!bench || !longer)
        return 0;

    uint64_t before = bench->sighting.chain_words % (2 * MOST_KERNEL_FRAMES) + MOST_REGISTERS;
    uint64_t start = bench->registers[STACK_POINTER_WORD];
    uint64_t size = STACK_COPY_SIZE - start % COPY_PIECE;
    uint64_t used = sizeof(bench->sighting) + before * ROW_WORD + size;
    if (bench->sighting.size != STACK_COPY_SIZE - start % COPY_PIECE ||
        bpf_probe_read_kernel(longer, used, &bench->sighting) != 0)
        return 0;

    char *copy = (char *)&longer->words[before];
#pragma unroll
    for (uint32_t piece = 0; piece < (LONG_COPY_SIZE - STACK_COPY_SIZE) / COPY_PIECE; piece++) {
        if (bpf_probe_read_user(copy + size, COPY_PIECE, (const void *)(start + size)) != 0)
            break;
        size += COPY_PIECE;
    }
    longer->sighting.size = size;
    return (int)size;
}

#endif
