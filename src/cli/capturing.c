#include "cli/capturing.h"

#include "base/escape.h"
#include "capture/table.h"
#include "cli/console.h"
#include "os/files.h"

#define SETTING(member) offsetof(struct capturing, member)

static const struct option_spec capturing_options[] = {
    {"duration", 0, OPTION_TIME, SETTING(plan.duration), "TIME", "end after this long"},
    {"delay", 0, OPTION_TIME, SETTING(plan.delay), "TIME", "begin after this long"},
    {"inlined", 0, OPTION_FLAG, SETTING(plan.capture.has_inlined), NULL,
     "give inlined functions frames of their own"},
    {"run-as", 0, OPTION_TEXT, SETTING(user), "USER", "run the command as this user"},
    {0},
};

/* Each is named after the source that it adds. */
static const struct option_spec follower_options[] = {
    {"syscalls", 0, OPTION_FLAG, SETTING(with_syscalls), NULL,
     "record system calls too; with calls, under the functions that made them"},
    {0},
};

static const struct option_spec waits_options[] = {
    {"waits", 0, OPTION_FLAG, SETTING(plan.capture.wants_waits), NULL,
     "record when and why threads wait too, for `sonde waits`"},
    {0},
};

static const struct option_spec argument_options[] = {
    {"args", 0, OPTION_OPEN_LIST, SETTING(plan.capture.arguments), "[GLOB]",
     "record the arguments and results of these functions, or of system calls"},
    {0},
};

/* Known to the other sources only to be refused in words, and so not in their help. */
static const struct option_spec refused_target_options[] = {
    {"cgroup", 0, OPTION_TEXT, offsetof(struct capture_target, cgroup), "PATH", NULL},
    {"all", 0, OPTION_FLAG, offsetof(struct capture_target, is_machine), NULL, NULL},
    {0},
};

static void notify(const char *text)
{
    console_say("%s", text);
}

/* With no source, a stray word would be taken for the command. */
static bool check_subject(const struct capture_plan *plan, bool follows_dashes, struct error *error)
{
    if (plan->command && !follows_dashes && source_table_find(plan->command[0], IGNORED_ERROR)) {
        error_set(error, ERROR_USAGE, "the source goes before the options");
        return error_advise(error, "as in: sonde record %s [OPTIONS] -- COMMAND", plan->command[0]);
    }
    if (plan->command || plan->target.pid_lists.count || capture_target_is_wide(&plan->target))
        return true;

    error_set(error, ERROR_USAGE, "which source, or which program?");
    return error_advise(error, "name it, as in `sonde record -- ./app` or `sonde record -p PID`; "
                               "`sonde record --help` says which sources there are");
}

static bool check(struct capturing *capturing, struct error *error)
{
    struct recorder_plan *plan = &capturing->plan;
    const struct source *sampler = plan->source ? plan->source->sampler : NULL;

    if (!plan->source) {
        error_set(error, ERROR_USAGE, "which source?");
        return error_advise(error, "name it first, as in: sonde %s calls -- ./app",
                            capturing->command->name);
    }
    if (plan->delay && plan->capture.starts_paused)
        return error_set(error, ERROR_USAGE, "--delay and --paused do not go together");
    if (capturing->user && !plan->capture.command)
        return error_set(error, ERROR_USAGE, "--run-as needs a command to run");
    if (plan->source->targets != TARGETS_ANY && capture_target_is_wide(&plan->capture.target))
        return error_set(error, ERROR_USAGE, "--%s is for samples and syscalls, and not for %s",
                         plan->capture.target.cgroup ? "cgroup" : "all", plan->source->name);
    if (!capture_target_parse(&plan->capture.target, plan->capture.command, error))
        return false;
    if (plan->source->targets == TARGETS_ONE_PROCESS && plan->capture.target.pids.count > 1) {
        error_set(error, ERROR_USAGE, "%s takes one process, with its descendants",
                  plan->source->name);
        return error_advise(error, "give their common ancestor; samples and syscalls take several");
    }
    if (plan->followers.count && !plan->capture.command &&
        !capture_target_is_set(&plan->capture.target))
        return error_set(error, ERROR_USAGE, "--%s needs a command to follow",
                         plan->followers.items[0]->name);
    if (plan->capture.arguments.count && !plan->source->takes_arguments && !plan->followers.count)
        return error_set(error, ERROR_USAGE, "with %s, --args goes with --syscalls",
                         plan->source->name);
    return destination_check(&plan->destination, error) &&
           rotation_check(&plan->rotation, &plan->destination, plan->source, error) &&
           plan->source->check(plan->settings, &plan->capture, error) &&
           (!sampler || sampler->check(plan->sampler_settings, &plan->capture, error));
}

static int prepare_and_run(struct capturing *capturing)
{
    struct recorder_plan *plan = &capturing->plan;
    struct error error;

    plan->capture.account = capturing->user ? &capturing->account : NULL;
    if ((capturing->user && !account_find(capturing->user, &capturing->account, &error)) ||
        !capture_target_open(&plan->capture.target, &error) ||
        !image_cache_load(&capturing->images, &error) ||
        (capturing->automatic && !automatic_choose(capturing->automatic, plan, &error))) {
        console_error(&error);
        return RECORDING_FAILED;
    }

    if (plan->capture.has_sampler)
        plan->capture.has_sampler = plan->source->wants_sampler(plan->settings, &capturing->images);
    return capturing->run(capturing);
}

static bool has_option(const struct source *source, const char *option)
{
    return options_find(source->options, option) ||
           (source->sampler && options_find(source->sampler->options, option)) ||
           (source->takes_arguments && options_find(argument_options, option)) ||
           (source->takes_waits && options_find(waits_options, option));
}

/* Of several sources with the option, the example has the one that is nearest to plain `record`. */
static void name_sources_of(const char *option, char **arguments, struct error *error)
{
    const struct source *shown = NULL;
    AUTO_FREE char *names = NULL;

    for (const struct source *const *each = source_table; *each; each++) {
        if (!has_option(*each, option))
            continue;

        text_append(&names, " or ", (*each)->name);
        if (!shown || *each == &samples_source)
            shown = *each;
    }
    if (!shown)
        return;

    AUTO_FREE char *line = escape_command(arguments);
    int length = option[1] == '-' ? (int)strcspn(option, "=") : 2;
    error_set(error, ERROR_USAGE, "%.*s needs a source: %s", length, option, names);
    error_advise(error, "name it first, as in: sonde record %s %s", shown->name, line);
}

static int parse_and_run(struct capturing *capturing, const struct source *source, char **arguments)
{
    struct command command = *capturing->command;
    struct command_line line = {.command = &command};
    AUTO_FREE void *source_settings = memory_zeroed(1, source ? source->settings_size + 1 : 1);
    const struct source *sampler = source ? source->sampler : NULL;
    AUTO_FREE void *sampler_settings = memory_zeroed(1, sampler ? sampler->settings_size : 1);
    AUTO_FREE char *name = source ? text_format("%s %s", command.name, source->name) : NULL;
    struct recorder_plan *plan = &capturing->plan;
    struct error error;

    plan->source = source;
    plan->settings = source_settings;
    plan->capture.images = &capturing->images;
    plan->capture.notify = notify;
    if (source) {
        const char *examples = capturing->command == &record_command ? source->examples
                               : source->top_example                 ? source->top_example
                                                                     : command.examples;
        command = (struct command){name, "[OPTIONS] [-- COMMAND...]", source->summary, examples};
        command_add_options(&line, "Options", source->options, source_settings);
        if (sampler)
            command_add_options(&line, NULL, sampler->options, sampler_settings);
        if (source->can_lead)
            command_add_options(&line, NULL, follower_options, capturing);
        if (source->takes_arguments || source->can_lead)
            command_add_options(&line, NULL, argument_options, capturing);
        if (source->takes_waits)
            command_add_options(&line, NULL, waits_options, capturing);
        if (source->targets != TARGETS_ANY)
            command_add_options(&line, NULL, refused_target_options, &plan->capture.target);
        if (source->targets != TARGETS_NONE)
            command_add_options(&line, NULL,
                                source->targets == TARGETS_ANY ? capture_target_options
                                                               : capture_target_pid_options,
                                &plan->capture.target);
    } else if (capturing->automatic) {
        line.explain_unknown = name_sources_of;
        automatic_add_options(capturing->automatic, &line);
        command_add_options(&line, NULL, follower_options, capturing);
        command_add_options(&line, NULL, capture_target_options, &plan->capture.target);
    }
    command_add_options(&line, "Options of every source", capturing->options.specs,
                        capturing->options.settings);
    command_add_options(&line, NULL, capturing_options, capturing);
    for (size_t i = 0; i < COUNT_OF(capturing->more_options); i++) {
        const struct option_group *group = &capturing->more_options[i];
        command_add_options(&line, group->title, group->specs, group->settings);
    }
    command_add_options(&line, "Symbols", symbol_search_options, &capturing->images.search);

    int status = command_parse(&line, arguments, OPERANDS_ARE_COMMAND);
    plan->capture.command = line.parsed.command;
    plan->capture.ring_size = plan->destination.ring_size;
    plan->capture.needs_each_call = destination_judges_calls(&plan->destination);
    plan->capture.snapshot_conditions = plan->destination.snapshot_conditions;
    if (capturing->with_syscalls)
        vector_push(&plan->followers, source_table_find("syscalls", &error));
    plan->capture.is_joined = plan->followers.count;
    plan->capture.has_sampler =
        sampler && source->wants_sampler(source_settings, &capturing->images);
    plan->sampler_settings = sampler_settings;
    if (status == GO_ON && capturing->automatic) {
        char **words = line.parsed.command;
        automatic_begin(capturing->automatic, plan);
        if (!check_subject(&plan->capture, words && words > arguments && !strcmp(words[-1], "--"),
                           &error))
            status = command_misused(&command, &error);
    }
    if (status == GO_ON)
        status = check(capturing, &error) ? prepare_and_run(capturing)
                                          : command_misused(&command, &error);

    command_line_free(&line);
    image_cache_free(&capturing->images);
    capture_target_free(&plan->capture.target);
    account_free(&capturing->account);
    vector_free(&plan->followers);
    return status;
}

/* The first word is no source. It may be a slip for one, or what was to be recorded. */
static void advise_on_first_word(const struct capturing *capturing, char **arguments,
                                 struct error *error)
{
    const char *word = arguments[0];
    const char *name = capturing->command->name;
    const char *source = capturing->automatic ? "" : " samples";
    struct suggestion suggestion = {.word = word};
    AUTO_FREE char *program = path_of_command(word);
    AUTO_FREE char *line = escape_command(arguments);

    for (const struct source *const *each = source_table; *each; each++)
        suggestion_consider(&suggestion, (*each)->name);

    if (program || strchr(word, '/'))
        error_advise(error, "a command goes after --, as in: sonde %s%s -- %s", name, source, line);
    else if (*word && !word[strspn(word, "0123456789,")])
        error_advise(error, "a process goes after -p, as in: sonde %s%s -p %s", name, source, line);
    else if (suggestion.best)
        error_advise(error, "did you mean `sonde %s %s`?", name, suggestion.best);
}

int capturing_run(struct capturing *capturing, char **arguments)
{
    struct error error;
    if (!arguments[0] || arguments[0][0] == '-')
        return parse_and_run(capturing, NULL, arguments);

    const struct source *source = source_table_find(arguments[0], &error);
    if (!source) {
        advise_on_first_word(capturing, arguments, &error);
        return command_misused(capturing->command, &error);
    }
    capturing->automatic = NULL;
    return parse_and_run(capturing, source, arguments + 1);
}

void capturing_list_sources(void)
{
    printf("\nSources, each with more under `sonde record SOURCE --help`:\n");
    for (const struct source *const *source = source_table; *source; source++)
        printf("  %-10s%s\n", (*source)->name, (*source)->summary);
}

int capturing_status(struct recorder *recorder, bool has_succeeded)
{
    int status = recorder_wait(recorder);

    /* A command that failed before it got to any probe has its own story to tell. */
    return has_succeeded || (recorder->found_nothing && status) ? status : RECORDING_FAILED;
}
