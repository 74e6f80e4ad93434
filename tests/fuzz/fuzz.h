/* Each target gives bytes to one parser, and aborts if what comes out breaks a rule. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include "analysis/tree/forest.h"
#include "analysis/tree/supplements.h"
#include "base/bytes.h"
#include "decode/format.h"
#include "symbols/image_cache.h"

#include <assert.h>

void fuzz_file(const struct format *format, struct bytes input);
void fuzz_archive(struct bytes input);
void fuzz_itm(struct bytes input);
void fuzz_tpiu(struct bytes input);
void fuzz_qemu(struct bytes input);
void fuzz_rtt(struct bytes input);
void fuzz_region(struct bytes input);
void fuzz_symbol_list(struct bytes input);
void fuzz_go_table(struct bytes input);
void fuzz_unwind_table(struct bytes input);
void fuzz_prologue(struct bytes input);
void fuzz_jit(struct bytes input);
void fuzz_gdb_replies(struct bytes input);
void fuzz_tcl_replies(struct bytes input);
void fuzz_server(struct bytes input);
void fuzz_signature(struct bytes input);

/* A few symbols, a few more for the kernel, and the binary that SONDE_FUZZ_ELF names, if any. */
void fuzz_load_images(struct image_cache *images);

/* A sink that holds a stream to the rules of recording/event.h, and folds it into a tree. */
struct referee {
    struct sink sink;
    struct stream chosen; /* only its catalog and its choice */
    struct forest forest;
    struct supplements supplements;
    struct wait_profile *waits;
    struct tee tee;
    VECTOR(struct refereed_thread) threads;
    uint64_t events;
};

void referee_start(struct referee *referee, struct catalog *catalog, struct image_cache *images);

/* Prints the report to nowhere, and frees it. */
void referee_finish(struct referee *referee);

FILE *fuzz_nowhere(void);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
