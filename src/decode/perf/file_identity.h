/* Without a build id, only its inode and its dates tell whether a file is the one that ran. */
#ifndef DECODE_PERF_FILE_IDENTITY_H
#define DECODE_PERF_FILE_IDENTITY_H

#include "base/units.h"

/* What is not known is 0. */
struct file_identity {
    uint64_t inode;
    uint64_t generation;      /* tells apart the files that have had that inode number */
    struct time_range mapped; /* it was at some time in here, in nanoseconds since 1970 */
};

enum file_match {
    FILE_SAME,
    FILE_MISSING,
    FILE_OTHER_INODE, /* and it is no newer, as a copy on another machine would be */
    FILE_TOUCHED,     /* something was done to it, perhaps after it was mapped */
    FILE_REPLACED,
};

enum file_match file_identity_match(const struct file_identity *identity, const char *path);

/* When a file's contents or inode last changed; 0 if it is missing. */
uint64_t file_identity_changed_at(const char *path);

/* From when an open file was made until it was last written. */
struct time_range file_identity_writing_time(int descriptor);

/* The date of a time on CLOCK_MONOTONIC. */
uint64_t file_identity_date_of(uint64_t time);

#endif
