#include "decode/coresight/itm/scanner.h"

/* Noise passes for this many packets in a row about once in fifty tries. */
#define CONVINCING_RUN 12
#define LOOKAHEAD ((CONVINCING_RUN + 3) * ITM_LONGEST_PACKET)
#define PC_SIZE 4
#define STAMPED_AT_ONCE 256

static uint32_t region_of(uint64_t address)
{
    return (uint32_t)address >> SCANNER_REGION_BITS;
}

void scanner_expect_code(struct scanner *scanner, uint64_t address, uint64_t size)
{
    if (address > UINT32_MAX || !size)
        return;

    uint32_t last = region_of(address + MIN(size - 1, UINT32_MAX - address));
    for (uint32_t region = region_of(address); region <= last; region++)
        scanner->is_code[region] = true;
}

static struct bytes after(struct bytes bytes, size_t count)
{
    bytes.next += MIN(count, bytes_left(&bytes));
    return bytes;
}

static inline bool is_sample(struct bytes bytes)
{
    return bytes_left(&bytes) >= ITM_SAMPLE_SIZE && *bytes.next == ITM_SAMPLE_HEADER;
}

static inline bool is_sample_in_code(const struct scanner *scanner, struct bytes bytes)
{
    return is_sample(bytes) && scanner->is_code[region_of(itm_sampled_pc(bytes.next))];
}

/* A sample that lost a byte ends in the next one's header, so such a region proves nothing. */
static bool could_be_code(uint64_t pc)
{
    return pc >> 24 != ITM_SAMPLE_HEADER;
}

static bool is_anchor(const struct scanner *scanner, struct bytes bytes)
{
    if (!is_sample(bytes))
        return bytes_left(&bytes) && !*bytes.next && itm_parse(bytes).kind == ITM_SYNC;
    if (is_sample_in_code(scanner, bytes))
        return true;

    /* Before any code is known, two samples that agree will do. */
    struct bytes second = after(bytes, ITM_SAMPLE_SIZE);
    uint32_t pc = itm_sampled_pc(bytes.next);
    return is_sample(second) && could_be_code(pc) && !(pc & 1) &&
           region_of(pc) == region_of(itm_sampled_pc(second.next));
}

/* The distance to the first anchor that starts within `reach` bytes, but not at once; or 0. */
static size_t find_anchor(const struct scanner *scanner, struct bytes bytes, size_t reach)
{
    for (size_t distance = 1; distance <= reach; distance++) {
        if (is_anchor(scanner, after(bytes, distance)))
            return distance;
    }
    return 0;
}

/* Whether legal packets lead from here to an anchor or the end, or go on for long enough. */
static bool runs_well(const struct scanner *scanner, struct bytes bytes)
{
    for (size_t count = 0; count < CONVINCING_RUN && bytes_left(&bytes); count++) {
        if (is_anchor(scanner, bytes))
            return true;

        struct itm_packet packet = itm_parse(bytes);
        if (packet.kind == ITM_DAMAGE || (packet.kind == ITM_SAMPLE && (packet.value & 1)))
            return false;
        if (packet.kind == ITM_CUT || packet.kind == ITM_IDLE)
            return count > 0 || packet.kind == ITM_IDLE;

        /* A payload that ends in zeros makes a sync that follows it seem to start early. */
        size_t inside = find_anchor(scanner, bytes, packet.size - 1);
        if (inside && is_sample(after(bytes, inside)))
            return false;
        bytes = after(bytes, packet.size);
    }
    return true;
}

/* The end of a sample often reads as packets. It gives itself away by matching the next one's. */
static bool is_rest_of_sample(const struct scanner *scanner, struct bytes bytes, size_t size)
{
    struct bytes next = after(bytes, size);
    size_t compared = MIN(size, SCANNER_REGION_BITS / 8);

    return is_sample(next) && is_anchor(scanner, next) &&
           memcmp(next.next - compared, next.next + ITM_SAMPLE_SIZE - compared, compared) == 0;
}

/*
 * A sample that lost a byte ends in the header of the packet after it, which may read well either
 * way. It is taken for that if such packets do occur, one here leads to an anchor, and the byte
 * before it belongs to the region of that anchor.
 */
static bool is_short_sample(const struct scanner *scanner, struct bytes bytes)
{
    struct bytes swallowed = after(bytes, PC_SIZE);
    struct bytes next = after(swallowed, itm_parse(swallowed).size);
    uint8_t last = swallowed.next[-1];

    return scanner->has_seen_header[*swallowed.next] && is_sample_in_code(scanner, next) &&
           (last == next.next[PC_SIZE] || last == next.next[PC_SIZE - 1]);
}

static bool is_believable(const struct scanner *scanner, struct bytes bytes,
                          const struct itm_packet *packet)
{
    if (packet->kind == ITM_DAMAGE || packet->kind == ITM_CUT)
        return false;
    if (packet->kind == ITM_IDLE || is_anchor(scanner, bytes))
        return true;

    if (scanner->sync_state == SYNC_LOST)
        return !(scanner->skipped < PC_SIZE &&
                 find_anchor(scanner, bytes, PC_SIZE - scanner->skipped)) &&
               runs_well(scanner, bytes);
    if (scanner->sync_state == SYNC_UNKNOWN) {
        size_t distance = find_anchor(scanner, bytes, PC_SIZE);
        return !(distance && is_rest_of_sample(scanner, bytes, distance)) &&
               runs_well(scanner, bytes);
    }

    if (packet->kind == ITM_SAMPLE)
        return runs_well(scanner, bytes) && !is_short_sample(scanner, bytes);
    if (packet->kind == ITM_EXTENSION)
        return runs_well(scanner, bytes);
    if (packet->size != PC_SIZE && is_rest_of_sample(scanner, bytes, PC_SIZE) &&
        !(*bytes.next & 1) && packet->kind != ITM_EXCEPTION)
        return false;
    return !find_anchor(scanner, bytes, packet->size - 1) ||
           runs_well(scanner, after(bytes, packet->size));
}

static void learn_from(struct scanner *scanner, uint64_t pc)
{
    uint32_t region = region_of(pc);

    if (could_be_code(pc) && scanner->last_stray_region == region + 1)
        scanner->is_code[region] = true;
    scanner->last_stray_region = region + 1;
}

static void tell_of_skipped(struct scanner *scanner, uint64_t offset)
{
    struct itm_packet damage = {ITM_DAMAGE, .size = scanner->skipped};

    if (scanner->skipped)
        scanner->sink->take(scanner->sink, &damage, offset - MIN(offset, scanner->skipped));
    scanner->skipped = 0;
}

static void lose_sync(struct scanner *scanner, size_t skipped)
{
    scanner->mishaps += scanner->sync_state != SYNC_LOST;
    scanner->sync_state = SYNC_LOST;
    scanner->skipped += skipped;
}

/*
 * Each of these three returns how many bytes it used. The first takes only what scan_packet() would
 * believe at once: timestamps between samples in code, with no sample's header a PC's length on.
 */
static size_t scan_stamped(struct scanner *scanner, struct bytes bytes)
{
    struct stamped_sample samples[STAMPED_AT_ONCE];
    const uint8_t *start = bytes.next;
    size_t count = 0;

    for (; count < STAMPED_AT_ONCE && bytes_left(&bytes) > LOOKAHEAD + ITM_SAMPLE_SIZE; count++) {
        const uint8_t *stamp = bytes.next + ITM_SAMPLE_SIZE;
        size_t size = itm_timestamp_at(stamp, &samples[count].ticks);
        struct bytes next = {stamp + size, bytes.end};
        if (!size || !is_sample_in_code(scanner, next) ||
            (size != PC_SIZE && stamp[PC_SIZE] == ITM_SAMPLE_HEADER))
            break;

        samples[count].pc = itm_sampled_pc(bytes.next);
        scanner->has_seen_header[*stamp] = true;
        bytes = next;
    }
    if (count)
        scanner->sink->take_stamped(scanner->sink, samples, count);
    return (size_t)(bytes.next - start);
}

static size_t scan_samples(struct scanner *scanner, struct bytes bytes)
{
    const uint8_t *start = bytes.next;

    while (is_sample_in_code(scanner, bytes))
        bytes.next += ITM_SAMPLE_SIZE;

    size_t size = (size_t)(bytes.next - start);
    scanner->sink->take_samples(scanner->sink, start, size / ITM_SAMPLE_SIZE);
    return size;
}

static size_t scan_packet(struct scanner *scanner, struct bytes bytes)
{
    struct itm_packet packet = itm_parse(bytes);
    if (!is_believable(scanner, bytes, &packet)) {
        size_t skipped = packet.kind == ITM_CUT ? packet.size : 1;
        lose_sync(scanner, skipped);
        return skipped;
    }

    tell_of_skipped(scanner, scanner->offset);
    scanner->sync_state = SYNC_HELD;
    scanner->has_seen_header[*bytes.next] = packet.kind != ITM_SAMPLE;
    if (packet.kind == ITM_SAMPLE && !is_sample_in_code(scanner, bytes))
        learn_from(scanner, packet.value);
    scanner->sink->take(scanner->sink, &packet, scanner->offset);
    return packet.size;
}

static void scan(struct scanner *scanner, size_t held_back)
{
    struct bytes bytes = buffer_bytes(&scanner->pending);

    for (;;) {
        bool is_certain = is_sample_in_code(scanner, bytes);
        if (!is_certain && bytes_left(&bytes) <= held_back)
            break;

        bool is_run = is_certain && scanner->sync_state == SYNC_HELD && scanner->sink->take_samples;
        size_t used = is_run ? scan_stamped(scanner, bytes) : scan_packet(scanner, bytes);
        if (!used)
            used = scan_samples(scanner, bytes);
        bytes.next += used;
        scanner->offset += used;
    }

    vector_drop_leading(&scanner->pending, scanner->pending.count - bytes_left(&bytes));
}

void scanner_feed(struct scanner *scanner, const uint8_t *data, size_t size)
{
    buffer_put(&scanner->pending, data, size);
    scan(scanner, LOOKAHEAD);
}

void scanner_flush(struct scanner *scanner)
{
    scan(scanner, 0);
    tell_of_skipped(scanner, scanner->offset);
}

void scanner_break(struct scanner *scanner, size_t discarded)
{
    scan(scanner, 0);
    if (discarded) {
        lose_sync(scanner, discarded);
    } else {
        tell_of_skipped(scanner, scanner->offset);
        scanner->sync_state = SYNC_UNKNOWN;
    }
}

void scanner_free(struct scanner *scanner)
{
    vector_free(&scanner->pending);
}
