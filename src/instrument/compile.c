#include "instrument/compile.h"

#include "config.h"
#include "instrument/exclude_lists.h"
#include "instrument/excluded_hooks.h"
#include "instrument/invocation.h"
#include "instrument/naked.h"
#include "instrument/probe_files.h"
#include "instrument/sleds.h"
#include "instrument/xray_exits.h"
#include "os/child.h"
#include "os/files.h"

#include <unistd.h>

#define LINUX_OPTIONS "-x c -std=gnu11 -O2 -fPIC -D_GNU_SOURCE -fno-stack-protector -fno-builtin -w"
#define ENCLAVE_OPTIONS "-x c -std=gnu11 -O2 -ffreestanding -fno-stack-protector -w"
#define FIRMWARE_OPTIONS \
    "-x c -std=gnu11 -Os -ffreestanding -fno-stack-protector -fno-jump-tables -w"
#define FIRMWARE_SETTING "-DSONDE_FIRMWARE_"

#define GCC_VERSION_MACRO "#define __GNUC__ "
#define FIRST_GCC_WITH_BTI 9

enum hooks {
    HOOKS_FENTRY,
    HOOKS_XRAY,
    HOOKS_AFTER_INLINING,
    HOOKS_BEFORE_INLINING,
};

/* Through -Xclang, so that the driver links neither gprof's runtime nor XRay's. */
static const char *const hook_options[] = {
    [HOOKS_FENTRY] = "-fprofile -mfentry -minstrument-return=call",
    [HOOKS_XRAY] = "-Xclang -pg -Xclang -mfentry -Xclang -fxray-instrument "
                   "-Xclang -fxray-instruction-threshold=1 "
                   "-Xclang -fxray-instrumentation-bundle=function-exit",
    [HOOKS_AFTER_INLINING] = "-finstrument-functions-after-inlining",
    [HOOKS_BEFORE_INLINING] = "-finstrument-functions",
};

struct toolchain {
    bool is_clang;
    bool is_x86_64;
    bool is_aarch64;
    bool is_cortex_m;
    bool is_linux;
    bool could_mark_branch_targets; /* it knows of AArch64's BTI, and has not been asked for it */
};

struct compilation {
    const struct compile_settings *settings;
    struct invocation invocation;
    struct toolchain toolchain;
    struct probe_files files;
    text_list command;

    char *scratch; /* a temporary folder, once one is needed */
    text_list scratch_files;
};

/* Adds each word of a text that has one blank between words. */
static void add_words(text_list *command, const char *words)
{
    while (*words) {
        size_t length = strcspn(words, " ");
        vector_push(command, text_copy_bytes(words, length));
        words += length + (words[length] == ' ');
    }
}

static void add_all(text_list *command, const text_list *words)
{
    vector_each(word, words)
        vector_push(command, text_copy(*word));
}

/* Runs the command and frees it. */
static int run(const struct compilation *job, text_list *command, byte_buffer *output,
               struct error *error)
{
    vector_push(command, NULL);
    if (job->settings->show)
        job->settings->show(command->items);

    int status = child_run(command->items, output, error);
    text_list_free(command);
    return status;
}

/* The compiler for the same machine as the user's command, with nothing else of it. */
static text_list bare_compiler(const struct compilation *job)
{
    text_list command = {0};

    vector_push(&command, text_copy(*vector_last(&job->invocation.launcher)));
    add_all(&command, &job->invocation.target);
    return command;
}

/* Runs the command and frees it. Returns its exit code. What it printed ends in a NUL. */
static int ask_quietly(text_list *command, byte_buffer *output)
{
    vector_push(command, NULL);
    int status = child_run_quietly(command->items, output);

    vector_push(output, '\0');
    text_list_free(command);
    return status;
}

/* One that cannot be started gets the benefit of the doubt, and its own error later. */
static bool may_be_gnu_compiler(const struct compilation *job)
{
    text_list command = {0};
    AUTO_FREE byte_buffer unused = {0};

    vector_push(&command, text_copy(*vector_last(&job->invocation.launcher)));
    add_words(&command, "-w -dM -E -x c /dev/null");
    int status = ask_quietly(&command, &unused);
    return status == 0 || status == CHILD_NOT_FOUND || status == CHILD_NOT_EXECUTABLE;
}

static int refuse_compiler(const struct compilation *job, struct error *error)
{
    error_set(error, ERROR_UNSUPPORTED,
              "%s is neither gcc nor clang, and `sonde cc` wraps only those and g++ and clang++",
              *vector_last(&job->invocation.launcher));
    error_advise(error, "name the compiler first, as in: sonde cc gcc -O2 -g app.c -o app; for "
                        "other languages, use `sonde record samples`");
    return EXIT_FAILURE;
}

/* Its name says little: cc may be either, and -m32 or --target may follow. So ask it. */
static int identify_toolchain(struct compilation *job, struct error *error)
{
    const char *name = path_base(*vector_last(&job->invocation.launcher));
    if (!strstr(name, "gcc") && !strstr(name, "g++") && !strstr(name, "clang") &&
        !may_be_gnu_compiler(job))
        return refuse_compiler(job, error);

    text_list command = bare_compiler(job);
    AUTO_FREE byte_buffer macros = {0};

    add_words(&command, "-w -dM -E -x c /dev/null");
    int status = run(job, &command, &macros, error);
    vector_push(&macros, '\0');

    const char *text = (const char *)macros.items;
    job->toolchain = (struct toolchain){
        .is_clang = strstr(text, "#define __clang__ "),
        .is_x86_64 = strstr(text, "#define __x86_64__ ") && strstr(text, "#define __LP64__ "),
        .is_aarch64 = strstr(text, "#define __aarch64__ "),
        .is_cortex_m = strstr(text, "#define __ARM_ARCH_PROFILE 77") ||
                       strstr(text, "#define __ARM_ARCH_PROFILE 'M'"),
        .is_linux = strstr(text, "#define __linux__ "),
    };

    const char *version = strstr(text, GCC_VERSION_MACRO);
    long gcc_version = version ? strtol(version + strlen(GCC_VERSION_MACRO), NULL, 10) : 0;
    job->toolchain.could_mark_branch_targets =
        (job->toolchain.is_clang || gcc_version >= FIRST_GCC_WITH_BTI) &&
        !strstr(text, "#define __ARM_FEATURE_BTI_DEFAULT ");
    if (!status && !version)
        return refuse_compiler(job, error);
    if (status || !job->settings->is_firmware || job->toolchain.is_cortex_m)
        return status;

    error_set(error, ERROR_UNSUPPORTED, "--firmware is for a Cortex-M, and this command is not");
    error_advise(error, "give the core, as in -mcpu=cortex-m0plus, also when linking; for other "
                        "processors, use --enclave");
    return EXIT_FAILURE;
}

static const char *scratch_file(struct compilation *job, const char *name, struct error *error)
{
    if (!job->scratch) {
        job->scratch = text_format("%s/sonde-XXXXXX", file_temporary_directory());
        if (!mkdtemp(job->scratch)) {
            error_set_system(error, "cannot make a folder in %s", file_temporary_directory());
            return NULL;
        }
    }

    size_t number = job->scratch_files.count;
    vector_push(&job->scratch_files, text_format("%s/%zu-%s.o", job->scratch, number, name));
    return *vector_last(&job->scratch_files);
}

static bool has_exclusions(const struct compilation *job)
{
    return job->settings->exclusions.functions.count || job->settings->exclusions.files.count;
}

static void add_exclusion_macro(const struct compilation *job, text_list *command)
{
    AUTO_FREE char *bytes = exclusions_as_assembly(&job->settings->exclusions);
    vector_push(command, text_format("-DSONDE_EXCLUSIONS=%s", bytes));
}

static bool is_bare(const struct compilation *job)
{
    return job->settings->is_enclave || job->invocation.is_bare || !job->toolchain.is_linux;
}

static enum hooks choose_hooks(const struct compilation *job)
{
    const struct toolchain *toolchain = &job->toolchain;

    /* Two sets of hooks would count every call twice. */
    if (job->invocation.has_own_hooks || job->settings->before_inlining)
        return HOOKS_BEFORE_INLINING;
    if (toolchain->is_x86_64 && !job->settings->is_enclave)
        return toolchain->is_clang ? HOOKS_XRAY : HOOKS_FENTRY;
    return toolchain->is_clang ? HOOKS_AFTER_INLINING : HOOKS_BEFORE_INLINING;
}

/* clang has one place for each of these, and would keep one use of it in silence. */
static int check_rival_options(const struct compilation *job, enum hooks hooks, struct error *error)
{
    const char *rival = hooks == HOOKS_XRAY && job->invocation.wants_xray ? "-fxray-instrument"
                        : hooks == HOOKS_AFTER_INLINING && job->invocation.wants_gprof ? "-pg"
                                                                                       : NULL;
    if (!rival)
        return 0;

    error_set(error, ERROR_USAGE, "%s would displace sonde's probes", rival);
    error_advise(error, "leave it out, or use `sonde cc --before-inlining`");
    return EXIT_FAILURE;
}

static bool read_sources(const struct compilation *job, const char *options, byte_buffer *source)
{
    text_list command = {0};

    vector_push(&command, text_copy(*vector_last(&job->invocation.launcher)));
    add_all(&command, &job->invocation.reading);
    add_words(&command, "-w -idirafter");
    vector_push(&command, text_copy(job->files.include_directory));
    add_words(&command, options);
    source->count = 0;
    return ask_quietly(&command, source) == 0;
}

static void spare_naked_functions(struct compilation *job)
{
    AUTO_FREE byte_buffer source = {0};
    struct naked_uses uses = {0};

    if (read_sources(job, "-E -P", &source))
        uses = naked_find_uses((const char *)source.items);

    /* The second time shows whether the macros break a test such as __has_attribute(naked). */
    if (uses.as_attribute && !uses.otherwise && read_sources(job, "-E -P " NAKED_MACROS, &source))
        add_words(&job->command, NAKED_MACROS);
    else if ((uses.as_attribute || uses.as_standard_attribute) && job->settings->warn)
        job->settings->warn("probes break naked functions, and sonde cannot exclude these for you; "
                            "mark each with SONDE_NO_TRACE");
}

static void add_exclude_lists(struct compilation *job)
{
    AUTO_FREE byte_buffer dump = {0};

    if (read_sources(job, EXCLUDE_LISTS_PASS, &dump))
        exclude_lists_add(&job->command, &job->settings->exclusions, (char *)dump.items);
}

/* To find a function's file, or whose a loose hook is. -flto can inline into excluded code. */
static bool needs_debug_info(const struct compilation *job, bool is_loose)
{
    return is_loose ? has_exclusions(job) || job->invocation.wants_lto
                    : job->settings->exclusions.files.count > 0;
}

static int add_instrumentation(struct compilation *job, struct error *error)
{
    const struct invocation *invocation = &job->invocation;
    text_list *command = &job->command;
    enum hooks hooks = choose_hooks(job);
    bool is_loose = hooks == HOOKS_BEFORE_INLINING || hooks == HOOKS_AFTER_INLINING;

    /* gcc's options are needed at the link too, since with -flto that is where code is made. */
    if (!invocation->has_own_hooks && (invocation->has_source || !job->toolchain.is_clang))
        add_words(command, hook_options[hooks]);

    /* An aligned entry can be patched while threads run. The user's own choice comes later. */
    if (hooks == HOOKS_FENTRY)
        vector_insert(command, invocation->launcher.count, text_copy("-falign-functions=16"));
    if (!invocation->has_source)
        return 0;

    if (is_loose && !invocation->reads_standard_input)
        spare_naked_functions(job);
    if (is_loose && !invocation->reads_standard_input && has_exclusions(job) &&
        !job->toolchain.is_clang)
        add_exclude_lists(job);
    if (has_exclusions(job))
        add_exclusion_macro(job, command);
    if (needs_debug_info(job, is_loose) && !invocation->has_debug_info)
        add_words(command, "-g1");
    if (has_exclusions(job)) {
        add_words(command, "-include");
        vector_push(command, text_format("%s/hooks/prelude.h", job->files.source_directory));
    }
    return check_rival_options(job, hooks, error);
}

/* Compiles one of the probe's source files for the user's target, and adds it to the link. */
static int add_probe_object(struct compilation *job, const char *source, const char *options,
                            struct error *error)
{
    const char *object = scratch_file(job, path_base(source), error);
    if (!object)
        return EXIT_FAILURE;

    text_list command = bare_compiler(job);
    add_words(&command, options);
    if (has_exclusions(job))
        add_exclusion_macro(job, &command);
    vector_push(&command, text_format("-I%s", job->files.include_directory));
    vector_push(&command, text_format("%s/%s", job->files.source_directory, source));
    add_words(&command, "-c -o");
    vector_push(&command, text_copy(object));
    vector_push(&job->command, text_copy(object));
    return run(job, &command, NULL, error);
}

/* The same as in probe/meson.build, which has the reasons. */
static const char *linux_probe_options(const struct toolchain *toolchain)
{
    if (toolchain->is_x86_64)
        return LINUX_OPTIONS " -mgeneral-regs-only";
    if (toolchain->is_aarch64 && toolchain->could_mark_branch_targets)
        return LINUX_OPTIONS " -ffixed-x18 -mbranch-protection=bti";
    return toolchain->is_aarch64 ? LINUX_OPTIONS " -ffixed-x18" : LINUX_OPTIONS;
}

/* The archive is for this machine. Any other gets the probe from source, in two objects. */
static int add_probe(struct compilation *job, struct error *error)
{
    const struct toolchain *toolchain = &job->toolchain;
    bool is_executable = job->invocation.product == PRODUCT_EXECUTABLE;
    bool is_native = strcmp(HOST_CPU, "x86_64") == 0
                         ? toolchain->is_x86_64
                         : strcmp(HOST_CPU, "aarch64") == 0 && toolchain->is_aarch64;

    if (is_executable && !job->invocation.is_static)
        vector_push(&job->command, text_format("-Wl,--dynamic-list=%s/linux/exports.list",
                                               job->files.source_directory));

    /* The probe's references are weak, and would take nothing out of the C library's archive. */
    if (is_executable && job->invocation.is_static)
        add_words(&job->command, "-pthread -Wl,-u,pthread_self,-u,pthread_getcpuclockid,"
                                 "-u,pthread_key_create,-u,pthread_setspecific,-u,pthread_atfork");

    add_words(&job->command, "-Wl,--wrap=swapcontext,--wrap=setcontext,--wrap=sigaltstack");

    /* The C library's archive calls these too, and is searched after the probe's. */
    if (is_executable && (job->invocation.is_static || !is_native))
        add_words(&job->command, "-Wl,--wrap=prctl,--wrap=syscall,-u,__wrap_prctl");
    if (is_native) {
        add_words(&job->command, "-Wl,-u,sonde_open_module,-u,sonde_with_hooks");
        if (is_executable)
            add_words(&job->command, "-Wl,-u,sonde_with_runtime");
        vector_push(&job->command, text_copy(job->files.archive));
        return 0;
    }

    int status =
        add_probe_object(job, is_executable ? "linux/whole_executable.c" : "linux/whole_library.c",
                         linux_probe_options(toolchain), error);
    if (!status && toolchain->is_x86_64)
        status = add_probe_object(job, "hooks/x86_64.S", "-fPIC", error);
    if (!status && toolchain->is_aarch64)
        status = add_probe_object(job, "hooks/aarch64.S", "-fPIC", error);
    return status;
}

/* The link's command line may set the probe's sizes. */
static int add_firmware_probe(struct compilation *job, struct error *error)
{
    AUTO_FREE char *options = text_copy(FIRMWARE_OPTIONS);

    vector_each(word, &job->command) {
        if (text_after(*word, FIRMWARE_SETTING))
            text_append(&options, " ", *word);
    }
    return add_probe_object(job, "firmware/whole.c", options, error);
}

static int prepare_link(struct compilation *job, struct error *error)
{
    add_words(&job->command, "-x none");
    if (has_exclusions(job) && !job->invocation.has_source) {
        int status = add_probe_object(job, "hooks/prelude.h", "-x c -w", error);
        if (status)
            return status;
    }

    if (job->settings->is_firmware)
        return add_firmware_probe(job, error);
    if (job->settings->is_enclave)
        return add_probe_object(
            job, "enclave/whole.c",
            job->toolchain.is_linux ? ENCLAVE_OPTIONS " -fPIE" : ENCLAVE_OPTIONS, error);

    /* With no C library the program supplies a port, and builds the probe's core with it. */
    if (is_bare(job))
        return 0;
    add_words(&job->command, "-Wl,--build-id");
    return add_probe(job, error);
}

static bool switch_probes_off(const struct compilation *job, const char *output,
                              struct error *error)
{
    const char *obstacle = NULL;
    if (!job->settings->has_no_sleds && !sleds_make(output, &obstacle, error))
        return false;

    if (obstacle && job->settings->warn) {
        AUTO_FREE char *text =
            text_format("%s keeps hooks that test a flag, and so is slower even unrecorded: %s; "
                        "--no-sleds accepts that",
                        output, obstacle);
        job->settings->warn(text);
    }
    return true;
}

static int build(struct compilation *job, char *const *command, struct error *error)
{
    enum product product = job->invocation.product;

    for (; *command; command++)
        vector_push(&job->command, text_copy(*command));

    /* Last in the search, and so behind the compiler's own headers wherever it is installed. */
    if (job->invocation.has_source && strcmp(job->files.include_directory, "/usr/include") != 0) {
        add_words(&job->command, "-idirafter");
        vector_push(&job->command, text_copy(job->files.include_directory));
    }

    int status = product == PRODUCT_NOTHING ? 0 : identify_toolchain(job, error);
    if (!status && product != PRODUCT_NOTHING)
        status = add_instrumentation(job, error);
    if (!status && product >= PRODUCT_LIBRARY)
        status = prepare_link(job, error);
    if (!status)
        status = run(job, &job->command, NULL, error);
    if (status || product < PRODUCT_LIBRARY)
        return status;

    const char *output = job->invocation.output ? job->invocation.output : "a.out";
    if (!xray_exits_fill(output, error) || !excluded_hooks_remove(output, error) ||
        !switch_probes_off(job, output, error))
        return EXIT_FAILURE;
    *error = (struct error){0};
    return 0;
}

int compile_run(const struct compile_settings *settings, char *const *command, struct error *error)
{
    struct compilation job = {.settings = settings};
    if (!probe_files_find(&job.files, error))
        return EXIT_FAILURE;

    invocation_parse(&job.invocation, command);
    int status = build(&job, command, error);

    vector_each(path, &job.scratch_files)
        unlink(*path);
    if (job.scratch)
        rmdir(job.scratch);
    free(job.scratch);
    text_list_free(&job.scratch_files);
    text_list_free(&job.command);
    invocation_free(&job.invocation);
    probe_files_free(&job.files);
    return status;
}
