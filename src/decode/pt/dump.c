#include "decode/pt/psb_splitter.h"

#include <inttypes.h>

static void print_branches(uint64_t bits, FILE *output)
{
    fputs(" taken=", output);
    for (int bit = 62 - __builtin_clzll(bits); bit >= 0; bit--)
        fputc(bits >> bit & 1 ? 'T' : 'N', output);
}

static void print_fields(const struct pt_packet *packet, FILE *output)
{
    uint64_t payload = packet->payload;

    switch (packet->type) {
    case PT_TNT:
        print_branches(payload, output);
        break;
    case PT_TIP ... PT_FUP:
        if (packet->extra)
            fprintf(output, " address=0x%" PRIx64, payload);
        fprintf(output, " compression=%" PRIu32, packet->extra);
        break;
    case PT_MODE_EXEC:
        fprintf(output, " bits=%d",
                payload & PT_MODE_LONG      ? 64
                : payload & PT_MODE_32_BITS ? 32
                                            : 16);
        break;
    case PT_MODE_TSX:
        fprintf(output, " in_transaction=%d aborted=%d", !!(payload & PT_MODE_IN_TRANSACTION),
                !!(payload & PT_MODE_ABORTED));
        break;
    case PT_PIP:
        fprintf(output, " cr3=0x%" PRIx64 " guest=%" PRIu32, payload, packet->extra);
        break;
    case PT_TMA:
        fprintf(output, " ctc=%" PRIu64 " fc=%" PRIu32, payload, packet->extra);
        break;
    case PT_TSC:
    case PT_MTC:
    case PT_CYC:
    case PT_CBR:
        fprintf(output, " value=%" PRIu64, payload);
        break;
    case PT_BAD ... PT_PAD:
    case PT_PSB ... PT_STOP:
    case PT_EXEC_STOP:
    case PT_BLOCK_END:
    case PT_INVALID:
        break;
    default:
        fprintf(output, " payload=0x%" PRIx64, payload);
    }
}

static void list_piece(const struct pt_piece *piece, FILE *output)
{
    struct pt_reader reader = {.bytes = bytes_over(piece->bytes.items, piece->size)};

    while (bytes_left(&reader.bytes)) {
        const uint8_t *start = reader.bytes.next;
        struct pt_packet packet = pt_packet_read(&reader);

        fprintf(output, "%" PRIu64 " %s", piece->offset + (uint64_t)(start - piece->bytes.items),
                pt_packet_name(packet.type));
        print_fields(&packet, output);
        if (packet.type == PT_BAD || packet.type == PT_CUT) {
            pt_packet_skip_damage(&reader);
            fprintf(output, " size=%td", MAX(reader.bytes.next - start, 0));
        }
        fputc('\n', output);
    }
}

static void list_buffer(const struct pt_trace *trace, const struct pt_buffer *buffer, FILE *output)
{
    struct pt_splitter splitter = {.trace = trace, .buffer = buffer};
    struct pt_piece piece = {0};

    if (buffer->cpu != PERF_NO_ID)
        fprintf(output, "0 trace cpu=%" PRIu32 "\n", buffer->cpu);
    else if (buffer->tid != PERF_NO_ID)
        fprintf(output, "0 trace tid=%" PRIu32 "\n", buffer->tid);

    for (bool has_piece = true; has_piece && !ferror(output);) {
        uint64_t offset = splitter.offset;
        has_piece = pt_splitter_next(&splitter, &piece);
        if (has_piece && piece.follows_loss)
            fprintf(output, "%" PRIu64 " loss\n", offset);
        if (piece.skipped)
            fprintf(output, "%" PRIu64 " skipped size=%" PRIu64 "\n", offset, piece.skipped);
        if (has_piece)
            list_piece(&piece, output);
    }
    vector_free(&piece.bytes);
    pt_splitter_free(&splitter);
}

bool pt_trace_list(struct pt_trace *trace, FILE *output)
{
    if (!trace)
        return false;

    vector_each(buffer, &trace->buffers)
        list_buffer(trace, buffer, output);
    pt_trace_free(trace);
    return true;
}
