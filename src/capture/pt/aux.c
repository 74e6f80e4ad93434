#include "capture/pt/aux.h"

#include "decode/pt/formats/recorded.h"

#include <sys/mman.h>

/* More than the longest run of padding, and enough to hold a timestamp. */
#define WITNESS_SIZE 4096

#define TRACE_STOP "\x02\x83"

void pt_aux_note_break(struct pt_aux *aux, uint64_t position)
{
    if (!aux->overwrites)
        vector_push(&aux->breaks, position);
}

uint64_t pt_aux_head(const struct pt_aux *aux)
{
    /* Acquire: the bytes before the head are then there. */
    return __atomic_load_n(&aux->control->aux_head, __ATOMIC_ACQUIRE);
}

static bool save_until(struct pt_aux *aux, uint64_t end, struct sink *sink, struct error *error)
{
    while (aux->taken < end) {
        size_t start = aux->taken & (aux->size - 1);
        struct raw_piece piece = {
            .channel = PT_CHANNEL(aux->cpu, aux->losses),
            .data = aux->data + start,
            .size = MIN(MIN(end - aux->taken, aux->size - start), sink->raw_piece_size),
        };
        if (!sink->take_raw(sink, &piece, error))
            return false;
        aux->taken += piece.size;
        aux->ends_in_loss = false;
    }
    return true;
}

static bool drain_stream(struct pt_aux *aux, uint64_t head, struct sink *sink, struct error *error)
{
    while (aux->breaks.count && aux->breaks.items[0] <= head) {
        if (!save_until(aux, aux->breaks.items[0], sink, error))
            return false;
        aux->losses++;
        aux->ends_in_loss = true;
        vector_remove(&aux->breaks, 0);
    }
    if (!save_until(aux, head, sink, error))
        return false;

    /* Release: the processor may overwrite them only after they have been read. */
    __atomic_store_n(&aux->control->aux_tail, head, __ATOMIC_RELEASE);
    return true;
}

/* Of the bytes before a position. It is 0 only if they all are. */
static uint64_t fingerprint_before(const struct pt_aux *aux, uint64_t position)
{
    uint64_t sum = 0;

    for (size_t back = 1; back <= MIN(WITNESS_SIZE, aux->size / 2); back++)
        sum = sum * UINT64_C(0x100000001b3) + aux->data[(position - back) & (aux->size - 1)];
    return sum;
}

/*
 * A ring's head is only a place in it, and does not count laps. What tells of a lap is that the
 * bytes before the place last read to have changed; at first, those are the ring's last, and zero.
 * The newest bytes alone may have reached them, and then a lap is assumed, which loses nothing.
 */
static bool drain_ring(struct pt_aux *aux, uint64_t head, struct sink *sink, struct error *error)
{
    uint64_t end = aux->taken + ((head - aux->taken) & (aux->size - 1));

    if (fingerprint_before(aux, aux->taken) != aux->fingerprint) {
        aux->taken = end;
        end += aux->size;
        aux->losses++;
    }
    aux->fingerprint = fingerprint_before(aux, end);
    return save_until(aux, end, sink, error);
}

/* The two bytes may be part of any payload, so the packets are read. A stop follows no branch. */
static bool holds_stop(struct bytes bytes)
{
    const uint8_t *psb = pt_packet_find_psb(bytes);
    struct pt_reader reader = {.bytes = {psb ? psb : bytes.end, bytes.end}};
    bool is_tracing = false;

    while (bytes_left(&reader.bytes)) {
        enum pt_packet_type type = pt_packet_read(&reader).type;
        if (type == PT_STOP && !is_tracing)
            return true;

        if (type <= PT_CUT)
            pt_packet_skip_damage(&reader);
        else if (type >= PT_TNT && type <= PT_PSB)
            is_tracing = type != PT_TIP_DISABLE && type != PT_PSB;
    }
    return false;
}

static void keep_from_last_psb(byte_buffer *bytes)
{
    struct bytes rest = buffer_bytes(bytes);
    size_t kept = MIN(bytes->count, PT_PSB_SIZE);

    for (const uint8_t *psb; (psb = pt_packet_find_psb(rest)); rest.next = psb + PT_PSB_SIZE)
        kept = (size_t)(rest.end - psb);
    vector_drop_leading(bytes, bytes->count - kept);
}

bool pt_aux_has_stopped(struct pt_aux *aux)
{
    uint64_t end = pt_aux_head(aux);
    byte_buffer *bytes = &aux->unparsed;

    if (aux->overwrites) {
        end = aux->scanned + ((end - aux->scanned) & (aux->size - 1));

        /* The kernel moves the head whenever it undoes a stop, so until then there is none to miss.
         */
        if (end != aux->scanned &&
            fingerprint_before(aux, aux->scanned) != aux->scanned_fingerprint) {
            aux->scanned = end;
            end += aux->size;
            bytes->count = 0;
        }
    }
    if (end == aux->scanned)
        return false;

    size_t seen = bytes->count - (bytes->count > 0);
    while (aux->scanned < end) {
        size_t start = aux->scanned & (aux->size - 1);
        size_t size = MIN(end - aux->scanned, aux->size - start);
        buffer_put(bytes, aux->data + start, size);
        aux->scanned += size;
    }
    aux->scanned_fingerprint = fingerprint_before(aux, end);

    bool has_stopped =
        memmem(bytes->items + seen, bytes->count - seen, TRACE_STOP, strlen(TRACE_STOP)) &&
        holds_stop(buffer_bytes(bytes));
    keep_from_last_psb(bytes);
    return has_stopped;
}

bool pt_aux_drain(struct pt_aux *aux, uint64_t head, struct sink *sink, struct error *error)
{
    return aux->overwrites ? drain_ring(aux, head, sink, error)
                           : drain_stream(aux, head, sink, error);
}

void pt_aux_free(struct pt_aux *aux)
{
    if (aux->data)
        munmap((void *)aux->data, aux->size);
    vector_free(&aux->breaks);
    vector_free(&aux->unparsed);
}
