#include "symbols/names.h"

#include <fnmatch.h>

/* libiberty's header would declare a basename() of its own. */
#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* where Fedora has it */
#endif

char *name_demangle(const char *name)
{
    char *demangled =
        name[0] == '_' ? cplus_demangle(name, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP)
                       : NULL;
    return demangled ? demangled : text_copy(name);
}

/* The length of "ns::f" in "ns::f(int (*)()) const", and of "f" in "f.part.0". */
static size_t bare_length(const char *name)
{
    const char *next = strrchr(name, ')');
    if (!next)
        return strcspn(name, ".");

    for (int depth = 0; next > name; next--) {
        depth += (*next == ')') - (*next == '(');
        if (depth == 0)
            break;
    }
    return (size_t)(next - name);
}

static bool glob_matches(const char *pattern, const char *text)
{
    return strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0;
}

char *name_without_clone(const char *name)
{
    static const char *const suffixes[] = {".constprop.", ".isra.", ".lto_priv.", ".llvm."};
    static const char demangled[] = " [clone ";
    size_t length = strlen(name);

    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const char *found = strstr(name, suffixes[i]);
        length = found && found > name ? MIN(length, (size_t)(found - name)) : length;
    }
    if (length > strlen(demangled) && name[length] &&
        strncmp(name + length - strlen(demangled), demangled, strlen(demangled)) == 0)
        length -= strlen(demangled);
    return text_copy_bytes(name, length);
}

bool name_matches(const char *pattern, const char *name)
{
    if (glob_matches(pattern, name))
        return true;

    AUTO_FREE char *bare = text_copy_bytes(name, bare_length(name));
    return *bare && glob_matches(pattern, bare);
}

bool name_matches_any(const text_list *patterns, const char *name)
{
    vector_each(pattern, patterns) {
        if (name_matches(*pattern, name))
            return true;
    }
    return false;
}

static bool path_matches(const char *pattern, const char *path)
{
    if (strncmp(pattern, "./", 2) == 0)
        pattern += 2;

    while (path) {
        if (glob_matches(pattern, path))
            return true;
        const char *slash = strchr(path, '/');
        path = slash ? slash + 1 : NULL;
    }
    return false;
}

bool path_matches_any(const text_list *patterns, const char *path)
{
    vector_each(pattern, patterns) {
        if (path_matches(*pattern, path))
            return true;
    }
    return false;
}
