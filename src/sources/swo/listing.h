/* `sonde dump`: one packet a line, as offset, name and fields. */
#ifndef SOURCES_SWO_LISTING_H
#define SOURCES_SWO_LISTING_H

#include "sources/swo/scanner.h"

#include <stdio.h>

struct listing {
    struct packet_sink sink;
    FILE *file;
    unsigned page;
};

struct listing listing_start(FILE *file);

#endif
