/*
 * The region: memory through which probes hand events to the recorder. This header and sleds.h
 * are the whole contract between the two, and docs/protocol.md is its prose.
 *
 *     header | slot states | notices | blocks
 *
 * Everything is a little-endian 64-bit word. A thread fills one block at a time with events; a
 * notice tells the recorder about a process or a module.
 */
#ifndef SONDE_CORE_LAYOUT_H
#define SONDE_CORE_LAYOUT_H

/* An event is one word: | ticks since the base:20 | stack offset / 8:16 | kind:2 | code:26 | */
#define SONDE_CODE_BITS 26
#define SONDE_KIND_SHIFT 26
#define SONDE_STACK_SHIFT 28
#define SONDE_STACK_ALIGN_BITS 3
#define SONDE_STACK_WINDOW 0x80000
#define SONDE_TICKS_SHIFT 44
#define SONDE_TICKS_WINDOW 0x100000

/*
 * An exact event's stack position is where the function's return address lies, so no two live
 * frames share one. A loose event's is only somewhere in the frame, which inlined functions share.
 */
#define SONDE_ENTER 0
#define SONDE_LEAVE 1
#define SONDE_ENTER_LOOSE 2
#define SONDE_LEAVE_LOOSE 3
#define SONDE_KIND_IS_LEAVE 1
#define SONDE_KIND_IS_LOOSE 2

/*
 * On x86-64 these 8 bytes, and the distance from __fentry__ to __return__ in 8 more, come just
 * before
 * __fentry__. So `sonde cc` finds both in a binary that has no symbols.
 */
#define SONDE_HOOK_SIGNATURE 0x6b6f6f6865646e6f
#define SONDE_HOOK_PREAMBLE_SIZE 16

#ifndef __ASSEMBLER__

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SONDE_REGION_MAGIC UINT64_C(0x314e47524544f1e5)
#define SONDE_REGION_VERSION 1

/*
 * A code names an address: its module's code base plus the offset in that module. Code 0 marks a
 * record. An address in no known module is its own code, with this bit set.
 */
#define SONDE_CODE_ABSOLUTE (UINT64_C(1) << 63)

enum sonde_clock {
    SONDE_CLOCK_CPU,       /* the time-stamp counter, or AArch64's virtual counter */
    SONDE_CLOCK_MONOTONIC, /* CLOCK_MONOTONIC, in nanoseconds */
    SONDE_CLOCK_COUNTER,   /* the word that the recorder publishes in the header */
    SONDE_CLOCK_PORT,      /* a clock that the port supplies */
};

enum sonde_when_full {
    SONDE_WHEN_FULL_WAIT,
    SONDE_WHEN_FULL_DROP,
};

/* Set in `recorder_lock` by the kernel when the recorder dies (FUTEX_OWNER_DIED). */
#define SONDE_RECORDER_DIED 0x40000000u

/*
 * A seccomp filter may kill a thread for any system call, and the thread cannot tell that it has
 * one. So it asks the recorder first, in a word: | serial:8 | thread id:22 | answer:2 |. The id is
 * 0 if it would mean nothing to the recorder, which then answers for all of its descendants.
 */
#define SONDE_QUESTIONS 7
#define SONDE_QUESTION_THREAD_SHIFT 2
#define SONDE_QUESTION_SERIAL_SHIFT 24
#define SONDE_QUESTION_THREAD_MASK 0x3fffffu
#define SONDE_ANSWER_MASK 3u

enum sonde_answer {
    SONDE_ANSWER_NONE,
    SONDE_ANSWER_PENDING,
    SONDE_ANSWER_UNFILTERED,
    SONDE_ANSWER_FILTERED, /* or the recorder cannot tell */
};

/* A thread's filters as one number, from the two Seccomp lines of its status in /proc. */
#define SONDE_FILTERS(mode, count) ((uint64_t)(count) << 8 | (mode))

#define SONDE_FILE_ID(status) ((uint64_t)(status).st_dev << 32 ^ (uint64_t)(status).st_ino)

enum sonde_advice {
    SONDE_ADVICE_FILTER_SEEN = 1 << 0, /* some thread has a filter that the recorder has not */
    SONDE_ADVICE_NAMES_KNOWN = 1 << 1, /* the kernel tells the recorder of threads' names */
    SONDE_ADVICE_ADAPTIVE = 1 << 2,    /* the first block is the site table, and is never free */
    SONDE_ADVICE_TRIALS = 1 << 3,      /* the recorder understands SONDE_RECORD_TRIAL */
};

/* But for old modules and coming filters, why a probe dropped events that it would rather have
 * waited with. */
enum sonde_trouble {
    SONDE_TROUBLE_TIMED_OUT = 1 << 0,
    SONDE_TROUBLE_FILTERED = 1 << 1, /* it could neither sleep nor map more blocks */
    SONDE_TROUBLE_NO_ADDRESS_SPACE = 1 << 2,
    SONDE_TROUBLE_HANDLER = 1 << 3,    /* a handler that interrupted the probe made too many */
    SONDE_TROUBLE_OLD_MODULE = 1 << 4, /* hooks of the first layout had to take the slow path */
    SONDE_TROUBLE_MAY_FILTER = 1 << 5, /* some process has a filter, or has begun to install one */
    SONDE_TROUBLE_NO_STATE = 1 << 6,   /* an agent had more threads than states */
};

/* One cache line for each group of words that change together. */
struct sonde_region {
    /* The recorder writes these. */
    uint64_t magic;
    uint64_t version;
    uint64_t size;
    uint64_t clock;        /* enum sonde_clock */
    uint64_t when_full;    /* enum sonde_when_full */
    uint64_t switches;     /* bit 0: paused; the rest counts changes, so that each one is seen */
    uint64_t closed;       /* non-zero once nothing more is wanted */
    uint64_t usual_blocks; /* how many a Linux probe maps at first; 0 for all */

    uint64_t counter;
    uint64_t block_futex;  /* threads sleep on these three, which count the recorder's passes, */
    uint64_t notice_futex; /* for a free block, for a free notice, */
    uint64_t read_futex;   /* and until their own notice has been read */
    uint64_t crowd_size;   /* waits in one pass that make a crowd; 0 if none ever do */
    uint64_t filters;      /* the recorder's own, as SONDE_FILTERS() gives them */
    uint64_t pid_namespace;
    uint64_t advice; /* enum sonde_advice */

    uint64_t recorder_lock[1]; /* a robust futex that the recorder holds while it lives */
    uint64_t questions[SONDE_QUESTIONS];

    /* Probes add to these. */
    uint64_t last_key;   /* hands out keys for processes and threads */
    uint64_t unreported; /* events that probes lost or hold back, and have written no record of */
    uint64_t absentees;  /* processes that could map only this header */
    uint64_t waits;      /* each pass sets it to 0, or to `crowd_size` after a crowd */
    uint64_t troubles;   /* enum sonde_trouble */
    uint64_t sleepers;   /* set by a thread that is about to sleep, and cleared by the recorder */
    uint64_t root;       /* but the recorder writes these: its root folder, as SONDE_FILE_ID() */
    uint64_t heartbeat;  /* changes while the recorder lives, even if it makes no pass */
};

enum sonde_slot_state {
    SONDE_SLOT_ABSENT,  /* no memory behind it yet, nor behind any later slot */
    SONDE_SLOT_FREE,    /* all zero; a probe may claim it with a compare-and-swap */
    SONDE_SLOT_CLAIMED, /* its header is being written */
    SONDE_SLOT_OPEN,    /* a block that is being filled; it may be read up to its last word */
    SONDE_SLOT_FULL,    /* the recorder's, to read, zero and free */
};

struct sonde_block {
    uint64_t process;  /* key */
    uint64_t thread;   /* key */
    uint64_t sequence; /* counts this thread's blocks from 0 */
    uint64_t used;     /* words filled; written just before the block becomes FULL */
    uint64_t copied;   /* of a private region: words copied out so far */
    uint64_t words[];  /* events and records; a zero word between them is skipped */
};

/*
 * In an adaptive recording, a thread also holds one block with this for its sequence. Its first
 * words are the thread's counters, which only grow. The second half is the probe's own.
 */
#define SONDE_SEQUENCE_OF_COUNTERS UINT64_MAX
#define SONDE_COUNTER_BITS 12
#define SONDE_COUNTER_MASK ((1U << SONDE_COUNTER_BITS) - 1)

/*
 * Whatever does not fit an event is a record: a header word (| length:32 | type:6 | 0:26 |), the
 * time, the fields below, and a trailer that shows that all of it was written.
 */
#define SONDE_RECORD_TYPE_SHIFT 26
#define SONDE_RECORD_LENGTH_SHIFT 32
#define SONDE_RECORD_TRAILER UINT64_C(0xfc000000)
#define SONDE_RECORD_OVERHEAD 3
#define SONDE_NAME_WORDS 2
#define SONDE_TEXT_WORDS 16

enum sonde_record {
    SONDE_RECORD_BASE = 1,    /* stack base; the time is the new time base */
    SONDE_RECORD_WIDE,        /* kind, code, position: an event outside the windows */
    SONDE_RECORD_CATCH_UP,    /* kind, code, position: changes the stack, but counts no call */
    SONDE_RECORD_START,       /* thread id, top of its stack, fork token, name */
    SONDE_RECORD_END,         /* name */
    SONDE_RECORD_SWITCHED,    /* since, enum sonde_delay: the time went into taking a block */
    SONDE_RECORD_PAUSED,      /* the thread has noticed a pause */
    SONDE_RECORD_RESUMED,     /* it records again, after a pause or a loss; CATCH_UP follows */
    SONDE_RECORD_LOST,        /* how many events */
    SONDE_RECORD_MARK,        /* text */
    SONDE_RECORD_PHASE_BEGIN, /* text */
    SONDE_RECORD_PHASE_END,
    SONDE_RECORD_STACK,   /* lowest address, size, the declaring code's own position */
    SONDE_RECORD_FORK,    /* token: the child whose START repeats it inherits this stack */
    SONDE_RECORD_EXITING, /* name: its frames are gone, but destructors and free() may follow */
    SONDE_RECORD_TOTALS,  /* any number of | total:52 | counter:12 |, as the last stretch ended */
    SONDE_RECORD_STRETCH, /* whether it is paused, a counter's bytes: counted calls follow */
    SONDE_RECORD_COUNTED, /* how many counted calls ran hooks since the last event; a hook's cost */
    SONDE_RECORD_TRIAL,   /* first code, how many: events with those codes only time the hooks */
    SONDE_RECORD_COUNTER, /* code, or 0 if no counter was left; its counter; how many calls it took
                           */
    SONDE_RECORD_VALUE,   /* enum sonde_value_field */
};

/* An argument of the next enter at that position, or the result of the next leave there. */
enum sonde_value_field {
    SONDE_VALUE_HEAD, /* | the clock as the probe began:48 | enum sonde_string:8 | ordinal:8 | */
    SONDE_VALUE_POSITION,
    SONDE_VALUE_BITS,
    SONDE_VALUE_TEXT, /* and on, if it points to a string */
};

#define SONDE_VALUE_STRING_SHIFT 8
#define SONDE_VALUE_SINCE_SHIFT 16

/* Arguments count from 0. */
#define SONDE_ORDINAL_NONE 30
#define SONDE_ORDINAL_RESULT 31
#define SONDE_ORDINAL_MASK 31

enum sonde_string {
    SONDE_STRING_NONE, /* or the pointer is bad */
    SONDE_STRING_WHOLE,
    SONDE_STRING_CUT,
    SONDE_STRING_FORBIDDEN, /* reading it takes a system call, and there may be a filter */
};

#define SONDE_TRIAL_EVENTS 40

/* A fork token is a new key. Above that is the forking thread's, if it has one yet. */
#define SONDE_FORK_PARENT_SHIFT 32

enum sonde_delay {
    SONDE_DELAY_NONE,
    SONDE_DELAY_WAITED,
    SONDE_DELAY_DROPPED,
};

enum sonde_notice_type {
    SONDE_NOTICE_PROCESS = 1, /* struct sonde_process_notice */
    SONDE_NOTICE_MODULE,      /* struct sonde_module_notice, then the path */
    SONDE_NOTICE_EXIT,
    SONDE_NOTICE_PAUSE,
    SONDE_NOTICE_RESUME,
    SONDE_NOTICE_SNAPSHOT,  /* the slot is freed once the snapshot's events are taken */
    SONDE_NOTICE_EARLY,     /* events that came before the probe could start: untimed; and lost */
    SONDE_NOTICE_SLEDS,     /* struct sonde_sleds_notice: the recorder is to switch them on */
    SONDE_NOTICE_SLEDS_OFF, /* the same: some or all are still off */
    SONDE_NOTICE_LOADED, /* from an agent: the id of a thread that has loaded libraries, and waits
                          */
};

struct sonde_notice {
    uint64_t type;
    uint64_t process; /* key */
    uint64_t time;
    uint64_t order; /* counts the process's notices, since slots are not taken in order */
    uint64_t words[];
};

/* Probe costs are in 1/1024 of a tick for one event; 0 means not measured. */
#define SONDE_COST_FRACTION_BITS 10

struct sonde_process_notice {
    uint64_t pid;
    uint64_t pid_namespace; /* its inode; 0 if the ids mean nothing to the recorder's kernel */
    uint64_t machine;       /* as in an ELF header */
    uint64_t clock;         /* enum sonde_clock: the one in use, whatever was asked for */
    uint64_t clock_hz;      /* 0 if the probe cannot tell */
    uint64_t exact_cost;
    uint64_t loose_cost;
    uint64_t paused;
    uint64_t is_forked;  /* it has not called exec since, and announces its parent's modules */
    uint64_t is_patched; /* its probe is an agent, whose codes the recorder gave out */
};

#define SONDE_BUILD_ID_WORDS 4

/* The symbol that every image with the enclave probe has. */
#define SONDE_ANCHOR "sonde_anchor"

/* The path of an enclave that knows its build id. Its address is as linked, with no anchor. */
#define SONDE_ENCLAVE_PATH "[enclave]"

struct sonde_module_notice {
    uint64_t code;    /* the code of its first byte */
    uint64_t size;    /* bytes of code */
    uint64_t address; /* its first byte's address as linked */
    uint64_t anchor;  /* if not 0, `address` is as loaded, and this is where sonde_anchor was */
    uint64_t build_id_size;
    uint64_t build_id[SONDE_BUILD_ID_WORDS];
};

#define SONDE_SHARED_FUNCTION static inline __attribute__((always_inline, no_instrument_function))

/*
 * The site table lists the hooks that are to make no more events. It is a hash table with linear
 * probing, in which a word is | key:52 | counter:12 | and never changes. An enter there adds to
 * that counter, and a leave does nothing. A site's key is its module's, XOR its offset in the
 * module. So it is the same in every process.
 */
#define SONDE_SITE_KEY_BITS (64 - SONDE_COUNTER_BITS)
#define SONDE_LONGEST_SITE_SEARCH 256

SONDE_SHARED_FUNCTION uint64_t sonde_hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    /* With no multiplication, for which some processors would need a library. */
    for (size_t i = 0; i < size; i++) {
        hash ^= ((const unsigned char *)bytes)[i];
        hash ^= hash << 13;
        hash ^= hash >> 7;
        hash += hash << 17;
    }
    return hash;
}

SONDE_SHARED_FUNCTION uint64_t sonde_module_key(const struct sonde_module_notice *module,
                                                const char *path, size_t path_length)
{
    uint64_t hash = sonde_hash_bytes(SONDE_REGION_MAGIC, &module->size,
                                     sizeof(*module) - offsetof(struct sonde_module_notice, size));

    hash = sonde_hash_bytes(hash, path, path_length);
    return hash >> SONDE_COUNTER_BITS | UINT64_C(1) << (SONDE_SITE_KEY_BITS - 1);
}

/* Where the search for a key starts, before it is cut to the table's size. */
SONDE_SHARED_FUNCTION size_t sonde_site_home(uint64_t key)
{
    uint32_t low = (uint32_t)key;
    return low ^ low >> 4 ^ low >> 13;
}

SONDE_SHARED_FUNCTION size_t sonde_counters_in_block(unsigned slot_shift)
{
    return (((size_t)1 << slot_shift) - sizeof(struct sonde_block)) / sizeof(uint64_t) / 2;
}

/*
 * A region that stays private is copied out as pieces: the magic word, a header word
 * (| number:32 | words that follow:24 | type:8 |), and those words. Numbers count from 0.
 */
#define SONDE_PIECE_MAGIC UINT64_C(0x3154554f4544f1e5)
#define SONDE_PIECE_LENGTH_SHIFT 8
#define SONDE_PIECE_NUMBER_SHIFT 32
#define SONDE_PIECE_OVERHEAD 2
#define SONDE_PIECE_KEYS 2 /* the words that start a SONDE_PIECE_WORDS */

enum sonde_piece_type {
    SONDE_PIECE_NOTICE = 1, /* struct sonde_notice, less any zero words at its end */
    SONDE_PIECE_WORDS,      /* process key, thread key, that thread's next events and records */
    SONDE_PIECE_LEVEL,      /* the header's `unreported`; nothing else was left to copy */
};

#define SONDE_REGION_MIN_SIZE 4096

struct sonde_pool_geometry {
    size_t states; /* offsets in the region */
    size_t slots;
    size_t count;
    unsigned slot_shift;
};

struct sonde_geometry {
    struct sonde_pool_geometry notices;
    struct sonde_pool_geometry blocks;
};

/*
 * Where things lie follows from the region's size alone, so that a probe takes no offset or
 * length from memory that someone else can write. The size is SONDE_REGION_MIN_SIZE or more.
 */
SONDE_SHARED_FUNCTION void sonde_geometry_of(size_t size, struct sonde_geometry *geometry)
{
    struct sonde_pool_geometry *notices = &geometry->notices;
    struct sonde_pool_geometry *blocks = &geometry->blocks;

    blocks->slot_shift = 16;
    while (blocks->slot_shift > 9 && size >> blocks->slot_shift < 32)
        blocks->slot_shift--;
    notices->slot_shift = blocks->slot_shift > 12 ? 12 : blocks->slot_shift - 1;
    notices->count = blocks->slot_shift == 16 ? 64 : 4;

    notices->states = sizeof(struct sonde_region);
    blocks->states = notices->states + notices->count * sizeof(uint64_t);

    size_t states_end = blocks->states + (size >> blocks->slot_shift) * sizeof(uint64_t);
    size_t alignment = (size_t)1 << notices->slot_shift;
    notices->slots = (states_end + alignment - 1) & ~(alignment - 1);
    blocks->slots = notices->slots + (notices->count << notices->slot_shift);
    blocks->count = (size - blocks->slots) >> blocks->slot_shift;
}

#endif
#endif
