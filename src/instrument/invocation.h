/* What a compiler's command line asks for. A pure function of the words, and of @files. */
#ifndef INSTRUMENT_INVOCATION_H
#define INSTRUMENT_INVOCATION_H

#include "base/vector.h"

enum product {
    PRODUCT_NOTHING, /* a query, preprocessing or a syntax check */
    PRODUCT_OBJECT,  /* also assembly, and a relocatable link */
    PRODUCT_LIBRARY,
    PRODUCT_EXECUTABLE,
};

struct invocation {
    text_list launcher; /* the compiler, after any wrapper such as ccache */
    text_list target;   /* the options that choose the machine and its headers */
    text_list reading;  /* the words, less those that say what to make and where to put it */
    char *output;
    enum product product;
    bool has_source; /* some input is C or C++, not an object or assembly */
    bool reads_standard_input;
    bool has_debug_info;
    bool is_static;
    bool is_bare;     /* it links no C library */
    bool wants_gprof; /* -pg or -p */
    bool wants_xray;
    bool wants_lto;
    bool has_own_hooks; /* it already says -finstrument-functions */
};

void invocation_parse(struct invocation *invocation, char *const *command);
void invocation_free(struct invocation *invocation);

#endif
