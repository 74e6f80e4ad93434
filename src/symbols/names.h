/* Function names as people read and type them. */
#ifndef SYMBOLS_NAMES_H
#define SYMBOLS_NAMES_H

#include "base/vector.h"

/* Demangles C++ and Rust, and copies anything else. The caller frees the result. */
char *name_demangle(const char *name);

/*
 * Whether a pattern is the name itself, or a shell glob that matches it, with or without its
 * parameter list or a compiler's suffix such as ".constprop.0".
 */
bool name_matches(const char *pattern, const char *name);
bool name_matches_any(const text_list *patterns, const char *name);

/* Without the suffixes that come and go from build to build, for the caller to free. */
char *name_without_clone(const char *name);

/* Whether a glob matches a path, or any tail of it that starts after a slash. Null never does. */
bool path_matches_any(const text_list *patterns, const char *path);

#endif
