#include "cli/compiler_names.h"

#include "cli/command.h"
#include "cli/console.h"
#include "os/child.h"
#include "os/files.h"

#define PROGRAM_PREFIX "sonde-"
#define OPTION_PREFIX "--sonde-"

/* Whether it is one of the parts that hyphens separate, as in arm-none-eabi-gcc-12. */
static bool has_part(const char *name, const char *part)
{
    AUTO_FREE char *whole = text_format("-%s-", name);
    AUTO_FREE char *wanted = text_format("-%s-", part);

    return strstr(whole, wanted);
}

/* A copy of sonde with any other name, such as sonde-0.1.0, is still sonde. */
const char *compiler_name_of(const char *program)
{
    static const char *const compilers[] = {"gcc", "g++", "clang", "clang++", "cc", "c++", "llvm"};
    const char *tool = text_after(path_base(program), PROGRAM_PREFIX);

    for (size_t i = 0; tool && i < COUNT_OF(compilers); i++) {
        if (has_part(tool, compilers[i]))
            return tool;
    }
    return NULL;
}

static int run_unchanged(char *const *command)
{
    struct error error;
    int status = child_run(command, NULL, &error);

    if (error.code)
        console_error(&error);
    return status;
}

static int refuse_option(const char *option)
{
    struct error error;

    error_set(&error, ERROR_USAGE, "%s needs its value in the same word", option);
    error_advise(&error, "write it as %s=VALUE", option);
    return command_misused(&cc_command, &error);
}

int compiler_name_run(const char *tool, char **arguments)
{
    text_list words = {0};
    size_t options = 0;
    int status = GO_ON;

    vector_push(&words, text_copy("--"));
    vector_push(&words, text_copy(tool));
    for (; *arguments && status == GO_ON; arguments++) {
        const char *option = text_after(*arguments, OPTION_PREFIX);
        if (!option) {
            vector_push(&words, text_copy(*arguments));
            continue;
        }

        vector_insert(&words, options, text_format("--%s", option));
        const struct option_spec *spec = options_find(cc_options, words.items[options++]);
        if (spec && spec->value && !strchr(option, '='))
            status = refuse_option(*arguments);
    }
    vector_push(&words, NULL);

    /* CMake takes "sonde-" for a toolchain's prefix, and wants these for -flto. */
    bool is_archiver = has_part(tool, "ar") || has_part(tool, "ranlib");
    if (status == GO_ON)
        status =
            is_archiver ? run_unchanged(words.items + options + 1) : cc_command.run(words.items);

    text_list_free(&words);
    return status;
}
