#include "decode/coresight/itm/values.h"

#include "model/recording.h"

#include <inttypes.h>

static char *name_variable(struct catalog *catalog, unsigned comparator)
{
    const struct field *field =
        message_field(metadata_find(metadata_of(catalog), METADATA_WATCHED), "names");
    const char *name = field ? field->text : NULL;

    for (unsigned i = 0; name && i < comparator; i++) {
        name = strstr(name, ITM_NAME_SEPARATOR);
        name = name ? name + strlen(ITM_NAME_SEPARATOR) : NULL;
    }

    size_t length = name ? strcspn(name, ITM_NAME_SEPARATOR) : 0;
    return length && *name != '-' ? text_copy_bytes(name, length)
                                  : text_format("comparator %u", comparator);
}

void values_take(struct catalog *catalog, const struct itm_packet *packet, uint64_t time,
                 struct batcher *output)
{
    bool is_read = packet->kind == ITM_DATA_READ;
    AUTO_FREE char *name = name_variable(catalog, packet->index);
    AUTO_FREE char *text = text_format("%s = %" PRIu64 " (0x%" PRIx64 ")%s", name, packet->value,
                                       packet->value, is_read ? ", read" : "");
    uint64_t values[VARIABLE_VALUES] = {[VARIABLE_VALUE] = packet->value,
                                        [VARIABLE_NAME_LENGTH] = strlen(name),
                                        [VARIABLE_WAS_READ] = is_read};

    batcher_add_detailed(output, EVENT_MARK, 0, time,
                         &(struct detail){DETAIL_VARIABLE, values, VARIABLE_VALUES, text});
}
