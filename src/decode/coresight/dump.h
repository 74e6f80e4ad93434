/* `sonde dump`: one packet a line, as offset, name and fields. */
#ifndef DECODE_CORESIGHT_DUMP_H
#define DECODE_CORESIGHT_DUMP_H

#include "decode/coresight/itm/scanner.h"

#include <stdio.h>

struct itm_dump {
    struct packet_sink sink;
    FILE *file;
    unsigned page;
};

struct itm_dump itm_dump_start(FILE *file);

#endif
