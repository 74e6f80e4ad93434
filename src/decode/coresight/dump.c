#include "decode/coresight/dump.h"

#include <inttypes.h>

static void print_counters(FILE *file, uint64_t wrapped)
{
    static const char *const names[] = {"cpi", "exception", "sleep", "load-store", "fold", "cycle"};
    const char *separator = " wrapped=";

    for (size_t bit = 0; bit < COUNT_OF(names); bit++) {
        if (wrapped >> bit & 1) {
            fprintf(file, "%s%s", separator, names[bit]);
            separator = ",";
        }
    }
}

static void print_fields(const struct itm_dump *dump, const struct itm_packet *packet)
{
    static const char *const actions[] = {
        [ITM_ENTER] = "enter", [ITM_EXIT] = "exit", [ITM_RETURN] = "return"};
    static const char *const delays[] = {"", " late=timestamp", " late=packet", " late=both"};
    FILE *file = dump->file;
    int digits = 2 * ((int)packet->size - 1);

    switch (packet->kind) {
    case ITM_SAMPLE:
        fprintf(file, " pc=0x%08" PRIx64, packet->value);
        break;
    case ITM_SOFTWARE:
        fprintf(file, " port=%u value=0x%0*" PRIx64, dump->page * ITM_PORTS_A_PAGE + packet->index,
                digits, packet->value);
        break;
    case ITM_EXCEPTION:
        fprintf(file, " action=%s number=%" PRIu64, actions[packet->index], packet->value);
        break;
    case ITM_TIMESTAMP:
        fprintf(file, " delta=%" PRIu64 "%s", packet->value, delays[packet->index]);
        break;
    case ITM_GLOBAL_LOW:
        fprintf(file, " bits=%" PRIu64 " clock-changed=%u wrapped=%u", packet->value,
                packet->index & 1, packet->index >> 1);
        break;
    case ITM_GLOBAL_HIGH:
    case ITM_PMU:
    case ITM_EXTENSION:
        fprintf(file, " bits=%" PRIu64, packet->value);
        break;
    case ITM_COUNTER:
        print_counters(file, packet->value);
        break;
    case ITM_DATA_MATCH:
        fprintf(file, " comparator=%u", packet->index);
        break;
    case ITM_DATA_PC:
    case ITM_DATA_ADDRESS:
    case ITM_DATA_READ:
    case ITM_DATA_WRITE:
        fprintf(file, " comparator=%u value=0x%0*" PRIx64, packet->index, digits, packet->value);
        break;
    case ITM_PAGE:
        fprintf(file, " number=%" PRIu64, packet->value);
        break;
    case ITM_IDLE:
    case ITM_DAMAGE:
        fprintf(file, " bytes=%zu", packet->size);
        break;
    default:
        break;
    }
}

static void take_packet(struct packet_sink *sink, const struct itm_packet *packet, uint64_t offset)
{
    struct itm_dump *dump = CONTAINER_OF(sink, struct itm_dump, sink);

    if (packet->kind == ITM_PAGE || packet->kind == ITM_SYNC)
        dump->page = (unsigned)packet->value;
    fprintf(dump->file, "%08" PRIx64 " %s", offset, itm_kind_name(packet->kind));
    print_fields(dump, packet);
    fputc('\n', dump->file);
}

struct itm_dump itm_dump_start(FILE *file)
{
    return (struct itm_dump){.sink.take = take_packet, .file = file};
}
