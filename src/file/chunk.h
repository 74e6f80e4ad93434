/* The frame of a .sonde file: its header, and each chunk's. See docs/format.md. */
#ifndef FILE_CHUNK_H
#define FILE_CHUNK_H

#include "base/bytes.h"

#define FORMAT_VERSION 2
#define FILE_MAGIC "\x89SONDE\r\n"
#define FILE_MAGIC_SIZE 8
#define FILE_HEADER_SIZE 12

#define CHUNK_SYNC "\xf5sCk"
#define CHUNK_SYNC_SIZE 4
#define CHUNK_HEADER_SIZE 48
#define CHUNK_LARGEST (64U << 20)

enum chunk_type {
    CHUNK_CATALOG = 1,
    CHUNK_ADDRESSES, /* repeats part of the catalog, so that losing names leaves addresses */
    CHUNK_EVENTS,
    CHUNK_END,
    CHUNK_RAW,     /* a source's own bytes, for its decoder */
    CHUNK_SUMMARY, /* like CHUNK_EVENTS; together they have the sums of all the file's calls */
};

struct chunk_header {
    uint32_t type;
    uint32_t size; /* of the payload */
    uint32_t checksum;

    /* Of an events chunk or a raw one, so that it can be skipped unread; otherwise zero. */
    uint32_t track;    /* or a raw chunk's channel */
    uint32_t sequence; /* counts the track's chunks from 0 */
    uint32_t count;
    uint64_t start; /* the time of the event before its first, if there is one */
    uint64_t end;
};

/* Appends a whole chunk, working out the header's size and checksum. */
void chunk_put(byte_buffer *output, const struct chunk_header *header, const byte_buffer *payload);

/* Returns false unless the bytes are an undamaged header. */
bool chunk_parse_header(const uint8_t data[CHUNK_HEADER_SIZE], struct chunk_header *header);

uint32_t chunk_checksum(const void *data, size_t size);

#endif
