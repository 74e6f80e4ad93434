/*
 * gcc can leave functions uninstrumented wherever they are inlined, but takes lists of substrings
 * where sonde takes globs. So a first pass names the functions, and the lists are made from that.
 */
#ifndef INSTRUMENT_EXCLUDE_LISTS_H
#define INSTRUMENT_EXCLUDE_LISTS_H

#include "symbols/exclusion.h"

/*
 * The first pass prints each function. With -flto it stops before most of the optimizer. -S would
 * refuse several sources, so it goes on to a linker that only gives its version. It can write no
 * side files, so it fails with options such as --coverage.
 */
#define EXCLUDE_LISTS_PASS                                   \
    "-g0 -flto -fno-fat-lto-objects -finstrument-functions " \
    "-fdump-tree-cfg-lineno=stdout -nostdlib -Wl,--version -o /dev/null -dumpdir /dev/null/"

/* Adds options that match excluded functions and no others. Cuts up what the pass printed. */
void exclude_lists_add(text_list *command, const struct exclusions *exclusions, char *dump);

#endif
