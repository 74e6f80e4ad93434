#include "cli/period_files.h"

#include "base/escape.h"
#include "cli/console.h"
#include "cli/pushed_profile.h"
#include "os/files.h"

#include <unistd.h>

#define SPOOL_SUFFIX ".unsent"
#define LAST_PATIENCE (5 * SECOND)
#define CONVERTER_SLEEP (3600 * SECOND)

/* The lock keeps the lines of two threads apart. */
static void warn(const char *cause, const char *remedy)
{
    flockfile(stderr);
    console_warn(remedy, "%s", cause);
    funlockfile(stderr);
}

static void keep_file(struct period_files *files, const char *path)
{
    struct error error;

    if (!kept_files_add(&files->kept, path, &error))
        warn(error.cause, error.remedy);
}

/* A file that cannot be converted is the only copy of its profile, so --keep is not told of it. */
static void spool_file(struct period_files *files, const char *path)
{
    struct pushed_profile profile;
    struct error error;

    bool ok = pushed_profile_make(&profile, path, &error);
    AUTO_FREE char *query =
        pyroscope_query(files->server, files->service, files->host, profile.span);
    ok = ok && spool_add(&files->spool, path_base(path), query,
                         bytes_over(profile.data, profile.size), &error);
    free(profile.data);

    if (ok) {
        sender_wake(&files->sender);
        keep_file(files, path);
    } else {
        error_prefix(&error, "%s is not pushed", path);
        warn(error.cause, "--keep will not delete it; send it later with `sonde push`");
    }
}

static void run_converter(struct background_thread *thread)
{
    struct period_files *files = CONTAINER_OF(thread, struct period_files, converter);

    for (bool goes_on = true; goes_on;) {
        goes_on = background_thread_sleep(thread, CONVERTER_SLEEP, true);

        pthread_mutex_lock(&thread->lock);
        text_list paths = files->waiting;
        files->waiting = (text_list){0};
        pthread_mutex_unlock(&thread->lock);

        vector_each(path, &paths)
            spool_file(files, *path);
        text_list_free(&paths);
    }
}

/* Only the first of several incomplete periods in a row is told of. */
static void tell_of_gaps(struct period_files *files, const char *path,
                         const struct catalog *catalog)
{
    const struct diagnostics *diagnostics = diagnostics_of(catalog);

    if (diagnostics->gaps.count && !files->was_incomplete) {
        const struct gap *gap = &diagnostics->gaps.items[0];
        AUTO_FREE char *cause = text_format("%s is incomplete: %s", path, gap->cause.text);
        warn(cause, gap->remedy);
    }
    files->was_incomplete = diagnostics->gaps.count;
}

static void take_file(void *context, const char *path, const struct catalog *catalog)
{
    struct period_files *files = context;

    files->count++;
    text_replace(&files->last, text_copy(path));
    tell_of_gaps(files, path, catalog);

    if (files->converter.has_started) {
        pthread_mutex_lock(&files->converter.lock);
        vector_push(&files->waiting, text_copy(path));
        pthread_mutex_unlock(&files->converter.lock);
        background_thread_wake(&files->converter);
    } else if (!files->server) {
        keep_file(files, path);
    }
}

static void tell_of_server(struct sender *sender, const struct error *trouble)
{
    if (!trouble) {
        flockfile(stderr);
        console_say("the server accepts profiles again");
        funlockfile(stderr);
        return;
    }

    AUTO_FREE char *remedy =
        text_format("%s%sunsent profiles wait in %s, and are tried again", trouble->remedy,
                    *trouble->remedy ? "; " : "", sender->spool->path);
    warn(trouble->cause, remedy);
}

/* The program's name; or the machine's, where all of it is recorded. */
static char *name_service(const struct period_files *files, const struct capture_plan *plan)
{
    const struct capture_target *target = &plan->target;
    char *name = plan->command        ? text_copy(path_base(plan->command[0]))
                 : target->pids.count ? file_first_line("/proc/%u/comm", target->pids.items[0])
                 : target->cgroup     ? text_copy(path_base(target->cgroup))
                                      : NULL;

    return name ? name : text_copy(files->host);
}

static bool check_options(const struct period_files *files, const struct recorder_plan *plan,
                          struct error *error)
{
    const struct pyroscope_settings *push = &files->push;

    if (!plan->rotation.period && (files->kept.limit || push->url)) {
        error_set(error, ERROR_USAGE, "--%s goes with --every", push->url ? "push" : "keep");
        return error_advise(error, push->url ? "add --every 10s, or send one file with `sonde push`"
                                             : "add, for example: --every 1m");
    }
    if (!push->url && (push->labels.count || push->user || push->tenant || push->authorities))
        return error_set(error, ERROR_USAGE,
                         "--label, --push-user, --push-tenant and --push-ca go with --push");
    return true;
}

bool period_files_open(struct period_files *files, struct recorder_plan *plan, struct error *error)
{
    plan->rotation.take_file = take_file;
    plan->rotation.context = files;
    if (!check_options(files, plan, error))
        return false;
    if (!files->push.url)
        return true;

    gethostname(files->host, sizeof(files->host) - 1);
    files->service = name_service(files, &plan->capture);
    files->server = pyroscope_open(&files->push, error);
    return files->server;
}

/* The program is running by now, so the recording goes on whatever fails. */
void period_files_start(struct period_files *files, const char *path)
{
    AUTO_FREE char *folder = text_format("%s" SPOOL_SUFFIX, path);
    struct error error;

    files->sender = (struct sender){files->server, &files->spool, tell_of_server};
    if (!files->server ||
        (spool_open(&files->spool, folder, true, &error) && sender_start(&files->sender, &error) &&
         background_thread_start(&files->converter, run_converter, &error)))
        return;

    error_prefix(&error, "nothing will be pushed");
    warn(error.cause, "every file is kept; send them later with `sonde push`");
}

static char *command_to_send(const struct period_files *files)
{
    const char *options[][2] = {{"--push-user", files->push.user},
                                {"--push-tenant", files->push.tenant},
                                {"--push-ca", files->push.authorities}};
    const char *words[5 + 2 * COUNT_OF(options)] = {"sonde", "push", files->push.url,
                                                    files->spool.path};
    size_t count = 4;

    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (options[i][1]) {
            words[count++] = options[i][0];
            words[count++] = options[i][1];
        }
    }
    return escape_command((char *const *)words);
}

static void tell_of_unsent(const struct period_files *files)
{
    text_list unsent = spool_list(&files->spool);
    AUTO_FREE char *command = command_to_send(files);
    AUTO_FREE char *remedy = text_format(
        "the next recording with the same -o and --push sends them; or run: %s", command);

    if (unsent.count)
        console_warn(remedy, "%s holds %s unsent profile%s", files->spool.path,
                     units_count(unsent.count).text, units_plural(unsent.count));
    text_list_free(&unsent);
}

void period_files_finish(struct period_files *files, bool is_quiet)
{
    background_thread_end(&files->converter);
    sender_end(&files->sender, LAST_PATIENCE);
    if (!files->spool.path)
        return;

    if (!is_quiet)
        console_say("pushed %s profile%s", units_count(files->sender.accepted).text,
                    units_plural(files->sender.accepted));
    tell_of_unsent(files);
    spool_close(&files->spool, true);
}

void period_files_free(struct period_files *files)
{
    pyroscope_close(files->server);
    kept_files_free(&files->kept);
    free(files->service);
    free(files->last);
}
