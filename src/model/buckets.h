/*
 * The buckets of a histogram of durations: exact below 128, and then 64 to each power of two, so
 * that a bucket's middle is within 0.8% of all that it holds. Their numbers are stored in
 * recordings. BPF programs include this too.
 */
#ifndef MODEL_BUCKETS_H
#define MODEL_BUCKETS_H

#include <stdint.h>

#define BUCKET_BITS 6
#define BUCKETS ((65 - BUCKET_BITS) << BUCKET_BITS)

static inline uint32_t bucket_of(uint64_t duration)
{
    uint32_t shift = 0;

    /* BPF has no instruction that counts leading zeros. */
    for (uint32_t step = 32; step; step /= 2) {
        if (duration >> (step + BUCKET_BITS)) {
            duration >>= step;
            shift += step;
        }
    }
    return (shift << BUCKET_BITS) + (uint32_t)duration;
}

static inline uint32_t bucket_shift(uint32_t bucket)
{
    return bucket >> BUCKET_BITS ? (bucket >> BUCKET_BITS) - 1 : 0;
}

static inline uint64_t bucket_lowest(uint32_t bucket)
{
    return (uint64_t)(bucket - (bucket_shift(bucket) << BUCKET_BITS)) << bucket_shift(bucket);
}

static inline uint64_t bucket_highest(uint32_t bucket)
{
    return bucket_lowest(bucket) + (((uint64_t)1 << bucket_shift(bucket)) - 1);
}

#endif
