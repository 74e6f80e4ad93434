/*
 * What was where: the threads, their processes' code mappings and the kernel's, as the records so
 * far describe them. Feed it records in order of time, and ask it about addresses in between.
 */
#ifndef DECODE_PERF_SIDEBAND_H
#define DECODE_PERF_SIDEBAND_H

#include "base/string_map.h"
#include "decode/perf/data_header.h"
#include "decode/perf/file_identity.h"
#include "model/recording.h"
#include "symbols/inlining.h"

#define SIDEBAND_CACHE_BITS 15

/* Something that code was mapped from. It is opened when an address first falls into it. */
struct mapped_file {
    struct module module; /* "[vdso]", "[kernel]" and "[NAME]" of a kernel module are no paths */
    char *other_path;     /* where a running process's file can also be opened; or null */
    uint32_t pid;         /* of that process */
    struct file_identity identity; /* if its mapping gave no build id */
    bool is_kernel_module;
    char *symbol;      /* of code that the kernel made, such as a BPF program; or null */
    uint32_t function; /* 1 + that symbol's id in the catalog, or 0 */

    unsigned age; /* sweeps since it was last mapped; see sideband_sweep.h */
    bool was_opened;
    struct message doubt; /* the warning, if `image` may not be what ran */
    uint32_t id;          /* in the catalog */
    struct image *image;  /* or null */
};

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset; /* in the file */
    struct mapped_file *file;
    bool has_bias;
    uint64_t bias; /* an address, less this, is as linked */
};

struct address_space {
    VECTOR(struct mapping) mappings; /* in order, and not overlapping */
    uint64_t version; /* no other space has had it; it changes when any address's meaning does */
    size_t users;
    bool is_complete;        /* its mappings are known from an exec on, or were read from /proc */
    uint64_t started;        /* the time of its process's fork or last exec; 0 if unknown */
    struct jit_process *jit; /* null until it maps memory that may hold code of its own making */
};

struct task {
    uint32_t pid;
    uint32_t tid;
    uint32_t own_pid; /* these two as it knows them, in its namespace; 0 unless looked up */
    uint32_t own_tid;
    char *name; /* or null */
    struct address_space *space;
};

/* What sideband_jit.h keeps for all processes. */
struct jit_naming {
    bool is_wanted;
    bool is_settling;
    struct string_map functions; /* by name, to 1 + an id in the catalog */
    size_t awaited;
    uint64_t uses; /* frames that were looked up */
    uint64_t doubtful;
};

struct sideband {
    struct catalog *catalog;
    struct image_cache *images;
    struct symbolizer *symbolizer;
    bool shares_symbolizer;
    const struct perf_header *header; /* of the file that the records are from; null if live */

    struct map tasks;     /* by thread id */
    struct map processes; /* their spaces, by process id */
    struct string_map files;
    uint64_t versions;

    struct address_space kernel; /* its modules; any other kernel address is the kernel's own */
    struct mapped_file kernel_file;
    char *kernel_anchor; /* a symbol, whose address tells how far the kernel was moved; or null */
    uint64_t kernel_anchor_address;
    uint64_t kernel_bias;
    uint64_t kernel_start; /* of its code; both are 0 if no record has said */
    uint64_t kernel_end;

    uint64_t time; /* of the record at hand, on which the names of JIT code depend */
    struct jit_naming jit;
    struct inlining inlining; /* its catalog is null unless stacks are to have inlined functions */
    struct named_address *cache;
};

/* Where an address lies. */
struct mapped_address {
    struct mapped_file *file; /* null if nothing is mapped there */
    uint64_t address;         /* as linked */
};

struct named_address {
    uint64_t address;
    uint64_t version;
    uint32_t function;
    uint32_t offset; /* in the function */
    bool is_mapped;
    bool is_root; /* threads begin there */
};

/* The header, if there is one, must outlive the sideband. */
void sideband_start(struct sideband *sideband, struct catalog *catalog, struct image_cache *images,
                    const struct perf_header *header);
void sideband_free(struct sideband *sideband);
void sideband_free_file(struct mapped_file *file);

/* Names addresses with another's symbolizer, which must outlive the sideband. Call it first. */
void sideband_share_symbolizer(struct sideband *sideband, struct symbolizer *symbolizer);

/* Makes stack_add_inlined() take effect. Lines must not be deferred. */
void sideband_want_inlined(struct sideband *sideband);

/* Takes in MMAP, MMAP2, KSYMBOL, COMM, FORK and EXIT, and passes over the rest. */
void sideband_take(struct sideband *sideband, const struct perf_record *record);

/* Adds a mapping, over whatever was there. Returns its file. */
struct mapped_file *sideband_map(struct sideband *sideband, struct address_space *space,
                                 const struct module *module, struct mapping mapping);

/* The same for a process, whose file may since have been replaced by another of the same path. */
struct mapped_file *sideband_map_for_task(struct sideband *sideband, const struct task *task,
                                          const struct module *module,
                                          struct file_identity identity, struct mapping mapping);

/* Adds the task if it is new. It lasts until its EXIT. */
struct task *sideband_task(struct sideband *sideband, uint32_t pid, uint32_t tid);

/* As its EXIT would. */
void sideband_end_task(struct sideband *sideband, uint32_t tid);

/* The space is a task's, or `&sideband->kernel`. */
struct mapped_address sideband_locate(struct sideband *sideband, struct address_space *space,
                                      uint64_t address);

/* sideband_name(), for an address that is not remembered. */
void sideband_name_anew(struct sideband *sideband, struct address_space *space, uint64_t address,
                        struct named_address *named);

/* sideband_locate(), down to the catalog's function, and remembered. Valid until the next call. */
static inline const struct named_address *
sideband_name(struct sideband *sideband, struct address_space *space, uint64_t address)
{
    uint64_t hash = (address + (space->version << 40)) * UINT64_C(0x9e3779b97f4a7c15);
    struct named_address *named = &sideband->cache[hash >> (64 - SIDEBAND_CACHE_BITS)];

    if (UNLIKELY(named->address != address || named->version != space->version))
        sideband_name_anew(sideband, space, address, named);
    return named;
}

#endif
