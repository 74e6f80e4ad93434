/*
 * Compilers put the hooks of -finstrument-functions into naked functions too, which have no frame
 * to call them from. `sonde cc` adds an attribute that leaves them out, by defining the word.
 */
#ifndef INSTRUMENT_NAKED_H
#define INSTRUMENT_NAKED_H

#include <stdbool.h>

#define NAKED_MACROS                            \
    "-Dnaked=naked,__no_instrument_function__ " \
    "-D__naked__=__naked__,__no_instrument_function__"

struct naked_uses {
    bool as_attribute; /* within __attribute__ */
    bool otherwise;    /* as a name, or within [[ ]], where the macros would do harm */
    bool as_standard_attribute;
};

/* How preprocessed source uses the word. */
struct naked_uses naked_find_uses(const char *source);

#endif
