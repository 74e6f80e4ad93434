/* Data trace: the values that a DWT's comparators saw, as marks that name their variables. */
#ifndef DECODE_CORESIGHT_ITM_VALUES_H
#define DECODE_CORESIGHT_ITM_VALUES_H

#include "decode/coresight/itm/packet.h"
#include "model/batcher.h"

/* Takes an ITM_DATA_READ or an ITM_DATA_WRITE. The names are those in the catalog's metadata. */
void values_take(struct catalog *catalog, const struct itm_packet *packet, uint64_t time,
                 struct batcher *output);

#endif
