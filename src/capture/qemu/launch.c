#include "capture/qemu/launch.h"

#include "os/files.h"

char *const *qemu_launch_find(char *const *command)
{
    for (char *const *word = command; *word; word++) {
        if (!text_after(path_base(*word), "qemu-"))
            continue;

        /* A later word may as well be a target of make, or a script's argument. */
        AUTO_FREE char *program = word == command ? NULL : path_of_command(*word);
        if ((word == command || program) && !strstr(path_base(*word), ".sh"))
            return word;
    }
    return NULL;
}

bool qemu_launch_is_system(const char *program)
{
    return text_after(path_base(program), "qemu-system") ||
           text_after(path_base(program), "qemu-kvm");
}

static char *replace_all(const char *text, const char *old, const char *replacement)
{
    char *result = text_copy("");

    for (const char *found; (found = strstr(text, old)); text = found + strlen(old))
        text_replace(&result,
                     text_format("%s%.*s%s", result, (int)(found - text), text, replacement));
    text_append(&result, "", text);
    return result;
}

text_list qemu_launch_prepare(char *const *command, const char *plugin, const char *region,
                              text_list *environment)
{
    AUTO_FREE char *file = replace_all(plugin, ",", ",,");
    AUTO_FREE char *option = text_format("file=%s,region=%s", file, region);
    text_list words = {0};
    bool has_placeholder = false;

    for (char *const *word = command; *word; word++)
        has_placeholder = has_placeholder || strstr(*word, QEMU_PLUGIN_PLACEHOLDER);

    char *const *qemu = has_placeholder ? NULL : qemu_launch_find(command);
    for (char *const *word = command; *word; word++) {
        vector_push(&words, replace_all(*word, QEMU_PLUGIN_PLACEHOLDER, option));
        if (word == qemu) {
            vector_push(&words, text_copy("-plugin"));
            vector_push(&words, text_copy(option));
        }
    }
    vector_push(&words, NULL);

    /* In user mode the program would see it, and take more instructions to start. */
    if (!qemu && !has_placeholder)
        vector_push(environment, text_format(QEMU_PLUGIN_VARIABLE "=%s", option));
    return words;
}
