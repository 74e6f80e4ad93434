#include "capture/syscalls/names.h"

#include "base/options.h"

#include <fnmatch.h>

/* The classes that strace has made familiar, as patterns for fnmatch(). */
static const struct class_of_calls {
    const char *name;
    const char *pattern;
} classes[] = {
    {"%file", "@(open|openat?(2)|open_tree|creat|?(l)stat?(64)|old?(l)stat|newfstatat|fstatat64|"
              "statx|statfs?(64)|access|faccessat?(2)|execve?(at)|?(sym|un|read)link?(at)|"
              "rename?(at|at2)|mk@(dir|nod)?(at)|rmdir|chdir|chroot|getcwd|pivot_root|chmod|"
              "fchmodat?(2)|?(l)chown?(32)|fchownat|truncate?(64)|utime?(s)|utimensat*|futimesat|"
              "?(l)@(get|set|list|remove)xattr?(at)|mount|umount?(2)|move_mount|mount_setattr|"
              "fs@(pick|config)|swap@(on|off)|acct|quotactl|uselib|inotify_add_watch|"
              "fanotify_mark|name_to_handle_at)"},
    {"%desc",
     "@(open|openat?(2)|open_by_handle_at|creat|close|close_range|?(p)@(read|write)?(v|v2|64)|"
     "lseek|_llseek|dup?(2|3)|pipe?(2)|fcntl?(64)|ioctl|flock|f?(data)sync|syncfs|"
     "sync_file_range*|fstat*|newfstatat|statx|ftruncate*|fallocate|fadvise*|readahead|"
     "fch@(dir|mod|own)*|f@(get|set|list|remove)xattr|getdents*|faccessat*|futimesat|"
     "@(?(sym|un|read)link|rename|mkdir|mknod|utimens|execve)at*|?(p|_new)select*|?(p)poll*|"
     "epoll_*|@(event|signal|timer|mem|pid|userfault)fd*|@(i|fa)notify_*|sendfile*|"
     "?(vm)splice|tee|copy_file_range|mmap?(2)|io_uring_*|bpf|perf_event_open|setns)"},
    {"%stat", "@(?(old)?(l|f)stat?(64)|newfstatat|fstatat64|statx)"},
    {"%process", "@(?(v)fork|clone?(3)|execve?(at)|exit?(_group)|wait@(4|id|pid)|?(t|tg)kill|"
                 "pidfd_send_signal|rt_?(tg)sigqueueinfo)"},
    {"%memory", "@(brk|mmap?(2)|munmap|mremap|?(pkey_)mprotect|madvise|mincore|msync|mseal|"
                "m?(un)lock?(2|all)|mbind|?et_mempolicy*|@(migrate|move|remap_file)_pages|"
                "shm@(at|dt)|map_shadow_stack)"},
    {"%network", "@(socket?(pair|call)|bind|listen|accept?(4)|connect|shutdown|?etsockopt|"
                 "get@(sock|peer)name|send?(to|msg|mmsg|file|file64)|recv?(from|msg|mmsg*))"},
    {"%signal", "@(?(rt_)sig*|rt_tgsigqueueinfo|?(t|tg)kill|pause|pidfd_send_signal)"},
    {"%ipc", "@(ipc|msg@(get|snd|rcv|ctl)|sem@(get|op|ctl|timedop*)|shm@(get|at|dt|ctl))"},
};

/* Names are found from numbers: the other way, libseccomp makes numbers up for multiplexed calls.
 */
struct name_table {
    char *names[2][CALL_NUMBERS];
};

static bool refuse(const struct name_table *table, const char *word, struct error *error)
{
    struct suggestion suggestion = {.word = word};

    for (size_t i = 0; i < COUNT_OF(classes); i++)
        suggestion_consider(&suggestion, classes[i].name);
    for (size_t abi = 0; *word != '%' && abi < 2; abi++) {
        for (size_t number = 0; number < CALL_NUMBERS; number++)
            suggestion_consider(&suggestion, table->names[abi][number]);
    }

    error_set(error, ERROR_USAGE, "there is no %s '%s'",
              *word == '%' ? "class of calls" : "system call", word);
    if (suggestion.best)
        return error_advise(error, "did you mean %s?", suggestion.best);
    return error_advise(error, "give a name from syscalls(2), a number below %d, or one of %s",
                        CALL_NUMBERS, SYSCALL_CLASSES);
}

static bool choose_word(const struct name_table *table, const char *word,
                        struct tracer_settings *settings, struct error *error)
{
    const char *pattern = strcmp(word, "%net") == 0 ? "%network" : word;
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        if (strcmp(classes[i].name, pattern) == 0)
            pattern = classes[i].pattern;
    }

    uint64_t given;
    if (units_parse_count(word, &given, error) && given < CALL_NUMBERS)
        pattern = table->names[0][given];

    bool is_found = false;
    for (size_t abi = 0; abi < 2; abi++) {
        for (size_t number = 0; number < CALL_NUMBERS; number++) {
            if (fnmatch(pattern, table->names[abi][number], FNM_EXTMATCH) == 0) {
                settings->is_wanted[abi][number] = true;
                is_found = true;
            }
        }
    }
    return is_found || refuse(table, word, error);
}

bool syscalls_choose(const text_list *lists, struct tracer_settings *settings, struct error *error)
{
    settings->is_selective = lists->count;
    if (!lists->count)
        return true;

    AUTO_FREE struct name_table *table = memory_new(struct name_table);
    for (uint32_t number = 0; number < CALL_NUMBERS; number++) {
        table->names[0][number] = syscall_name(number);
        table->names[1][number] = syscall_name(number | CALL_COMPAT);
    }

    bool ok = true;
    vector_each(list, lists) {
        AUTO_FREE char *copy = text_copy(*list);
        char *rest = copy;
        for (const char *word; ok && (word = strsep(&rest, ","));)
            ok = choose_word(table, word + strspn(word, " "), settings, error);
    }

    for (size_t number = 0; number < CALL_NUMBERS; number++) {
        free(table->names[0][number]);
        free(table->names[1][number]);
    }
    return ok;
}
