#include "bench/ruleset.h"

#include "base/options.h"
#include "bench/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* LANDLOCK_ACCESS_FS_*, in the order of their bits; the installed header may lack the later ones.
 */
static const struct right {
    const char *name;
    int first_abi;
    char letter;
    bool suits_files;
} rights[] = {
    {"execute", 1, 'x', true},    {"write_file", 1, 'w', true},  {"read_file", 1, 'r', true},
    {"read_dir", 1, 'r', false},  {"remove_dir", 1, 'w', false}, {"remove_file", 1, 'w', false},
    {"make_char", 1, 'w', false}, {"make_dir", 1, 'w', false},   {"make_reg", 1, 'w', false},
    {"make_sock", 1, 'w', false}, {"make_fifo", 1, 'w', false},  {"make_block", 1, 'w', false},
    {"make_sym", 1, 'w', false},  {"refer", 2, 'w', false},      {"truncate", 3, 'w', true},
    {"ioctl_dev", 5, 'w', true},
};

struct grant {
    char *path;
    uint64_t rights;
};

int ruleset_abi(struct error *error)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (abi > 0)
        return (int)abi;

    bool is_off = errno == EOPNOTSUPP;
    error_set_system(error, "Landlock is not available");
    error_advise(error, is_off ? "add landlock to the kernel's lsm= parameter"
                               : "that needs Linux 5.13 with CONFIG_SECURITY_LANDLOCK");
    return 0;
}

static uint64_t known_rights(int abi, bool is_folder)
{
    uint64_t known = 0;

    for (size_t i = 0; i < COUNT_OF(rights); i++)
        known |= (uint64_t)(rights[i].first_abi <= abi && (is_folder || rights[i].suits_files))
                 << i;
    return known;
}

static bool parse_right(const char *word, uint64_t *granted, struct error *error)
{
    const char *letters = strcmp(word, "ro") == 0 ? "r" : strcmp(word, "all") == 0 ? "rwx" : word;
    bool has_letters = !letters[strspn(letters, "rwx")];
    struct suggestion suggestion = {.word = word};
    uint64_t found = 0;

    for (size_t i = 0; i < COUNT_OF(rights); i++) {
        if (has_letters ? strchr(letters, rights[i].letter) != NULL : !strcmp(word, rights[i].name))
            found |= UINT64_C(1) << i;
        suggestion_consider(&suggestion, rights[i].name);
    }
    *granted |= found;
    if (found)
        return true;

    error_set(error, ERROR_USAGE, "--landlock: there is no right '%s'", word);
    if (suggestion.best)
        return error_advise(error, "did you mean %s?", suggestion.best);
    return error_advise(error, "use the letters r, w and x, or names such as read_file,make_dir");
}

/* The caller frees the path, either way. */
static bool parse_grant(const char *text, struct grant *grant, struct error *error)
{
    *grant = (struct grant){.path = text_copy(text)};
    char *rest = strrchr(grant->path, ':');
    if (!rest) {
        error_set(error, ERROR_USAGE, "--landlock: '%s' has no rights", text);
        return error_advise(error, "write PATH:RIGHTS, as in /usr:rx");
    }

    *rest++ = '\0';
    for (const char *word; (word = strsep(&rest, ","));) {
        if (!parse_right(word, &grant->rights, error))
            return false;
    }
    return true;
}

bool ruleset_check(const struct ruleset *ruleset, struct error *error)
{
    bool ok = true;

    for (size_t i = 0; ok && i < ruleset->grants.count; i++) {
        struct grant grant;
        ok = parse_grant(ruleset->grants.items[i], &grant, error) &&
             (access(grant.path, F_OK) == 0 ||
              error_set_system(error, "--landlock: cannot find '%s'", grant.path));
        free(grant.path);
    }
    return ok;
}

static bool is_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 &&
           (length == 1 || !path[length] || path[length] == '/');
}

bool ruleset_lets_read(const struct ruleset *ruleset, const char *folder)
{
    bool lets = false;

    vector_each(text, &ruleset->grants) {
        struct grant grant;
        AUTO_FREE char *path =
            parse_grant(*text, &grant, IGNORED_ERROR) ? realpath(grant.path, NULL) : NULL;
        lets = lets ||
               (path && grant.rights & LANDLOCK_ACCESS_FS_READ_FILE && is_within(folder, path));
        free(grant.path);
    }
    return lets;
}

/* Rights that this kernel or this kind of file cannot have are allowed anyway, and are left out. */
static bool add_rule(int descriptor, int abi, const struct grant *grant, struct error *error)
{
    struct landlock_path_beneath_attr rule = {.parent_fd = open(grant->path, O_PATH | O_CLOEXEC)};
    struct stat status;

    bool ok = rule.parent_fd >= 0 && fstat(rule.parent_fd, &status) == 0;
    if (ok)
        rule.allowed_access = grant->rights & known_rights(abi, S_ISDIR(status.st_mode));
    if (rule.allowed_access)
        ok = syscall(SYS_landlock_add_rule, descriptor, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;

    if (!ok)
        error_set_system(error, "cannot make a Landlock rule for %s", grant->path);
    if (rule.parent_fd >= 0)
        close(rule.parent_fd);
    return ok;
}

bool ruleset_enforce(const struct ruleset *ruleset, const char *scratch, struct error *error)
{
    int abi = ruleset_abi(error);
    if (!abi)
        return false;

    struct landlock_ruleset_attr handled = {.handled_access_fs = known_rights(abi, true)};
    int descriptor = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    if (descriptor < 0)
        return error_set_system(error, "cannot make a Landlock ruleset");

    bool ok = true;
    for (size_t i = 0; ok && i < MAX(ruleset->grants.count, ruleset->rules); i++) {
        struct grant grant = {.rights = LANDLOCK_ACCESS_FS_READ_FILE};
        if (i < ruleset->grants.count)
            ok = parse_grant(ruleset->grants.items[i], &grant, error);
        else
            grant.path = scratch_filler(scratch, i - ruleset->grants.count);
        ok = ok && add_rule(descriptor, abi, &grant, error);
        free(grant.path);
    }

    ok = ok && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 ||
                error_set_system(error, "cannot give up new privileges"));
    for (size_t i = 0; ok && i < ruleset->layers; i++) {
        if (syscall(SYS_landlock_restrict_self, descriptor, 0) != 0)
            ok = error_set_system(error, "cannot apply Landlock layer %zu", i + 1);
    }
    close(descriptor);
    return ok;
}
