#include "capture/syscalls/arguments.h"

#include "symbols/names.h"

#include <arpa/inet.h>
#include <sys/un.h>

static struct argument_plan plan_copies(const struct signature *signature)
{
    static const uint8_t kinds[] = {
        [POINTEE_STRING] = COPY_STRING,
        [POINTEE_ADDRESS] = COPY_ADDRESS,
        [POINTEE_PEER] = COPY_PEER,
    };
    struct argument_plan plan = {.is_wanted = true};
    size_t copies = 0;

    for (size_t i = 0; i < signature->parameters.count && copies < CALL_COPIES; i++) {
        enum pointee pointee = signature->parameters.items[i].pointee;
        if (pointee)
            plan.copies[copies++] = (struct copy_plan){kinds[pointee], (uint8_t)i};
    }
    return plan;
}

bool syscall_arguments_choose(struct syscall_arguments *arguments, const text_list *globs,
                              struct tracer_settings *settings, struct error *error)
{
    vector_each(glob, globs) {
        bool has_matched = false;

        for (uint32_t call = 0; call < CALL_NUMBERS; call++) {
            AUTO_FREE char *name = syscall_name(call);
            struct signature **signature = &arguments->signatures[call];
            if (**glob && !name_matches(*glob, name))
                continue;

            if (!*signature)
                *signature = signature_from_table(syscall_signatures, name);
            if (*signature)
                settings->argument_plans[call] = plan_copies(*signature);
            has_matched |= *signature != NULL;
        }

        if (!has_matched) {
            error_set(error, ERROR_USAGE, "--args %s names no system call with known arguments",
                      *glob);
            return error_advise(error, "--args alone takes them all; a command goes after --");
        }
        settings->keeps_arguments = true;
    }
    return true;
}

/* An abstract name starts with a NUL, and may hold more. `ss` shows each as @. */
static char *describe_unix_address(const struct sockaddr_un *address, size_t size)
{
    size_t length = MIN(size, sizeof(*address)) - offsetof(struct sockaddr_un, sun_path);
    char text[sizeof(address->sun_path) + 1] = "";

    memcpy(text, address->sun_path, length);
    for (size_t i = 0; !address->sun_path[0] && i < length; i++) {
        if (!text[i])
            text[i] = '@';
    }
    return text_format("unix:%s", text);
}

/* For the caller to free; null if it is too short to be an address. */
static char *describe_address(const char *bytes, size_t size)
{
    union {
        struct sockaddr_storage any;
        struct sockaddr_in version4;
        struct sockaddr_in6 version6;
        struct sockaddr_un local;
    } address = {0};
    char host[INET6_ADDRSTRLEN];
    if (size < sizeof(sa_family_t))
        return NULL;

    memcpy(&address, bytes, MIN(size, sizeof(address)));
    if (address.any.ss_family == AF_UNIX)
        return describe_unix_address(&address.local, size);
    if (address.any.ss_family == AF_INET && size >= sizeof(address.version4))
        return text_format("%s:%u",
                           inet_ntop(AF_INET, &address.version4.sin_addr, host, sizeof(host)),
                           ntohs(address.version4.sin_port));
    if (address.any.ss_family == AF_INET6 && size >= offsetof(struct sockaddr_in6, sin6_scope_id))
        return text_format("[%s]:%u",
                           inet_ntop(AF_INET6, &address.version6.sin6_addr, host, sizeof(host)),
                           ntohs(address.version6.sin6_port));
    return text_format("family:%u", address.any.ss_family);
}

/* What could not be read stays a pointer. */
static void add_copied(struct value_builder *builder, struct value value, enum pointee pointee,
                       const struct copied_memory *copy)
{
    size_t size = copy->size > 0 ? MIN((size_t)copy->size, sizeof(copy->bytes)) : 0;
    AUTO_FREE char *address =
        pointee == POINTEE_STRING ? NULL : describe_address(copy->bytes, size);

    if (address) {
        value.form = VALUE_LABELLED;
        value.text = address;
        value.text_length = strlen(address);
    } else if (pointee == POINTEE_STRING && size) {
        /* The kernel ends a string that fills the room with a NUL of its own. */
        value.form = size == sizeof(copy->bytes) ? VALUE_CUT_STRING : VALUE_STRING;
        value.text = copy->bytes;
        value.text_length = strnlen(copy->bytes, MIN(size, sizeof(copy->bytes) - 2));
    }
    value_builder_add(builder, value);
}

struct detail *syscall_arguments_decode(const struct syscall_arguments *arguments,
                                        const struct record *record)
{
    const struct arguments_record *whole = (const void *)record;
    const struct signature *signature = arguments->signatures[record->call];
    struct value_builder builder;
    size_t copies = 0;

    value_builder_start(&builder, DETAIL_ARGUMENTS);
    for (size_t i = 0; i < signature->parameters.count; i++) {
        const struct parameter *parameter = &signature->parameters.items[i];
        struct value value = parameter_value(parameter, whole->registers[i]);

        if (parameter->pointee && copies < CALL_COPIES)
            add_copied(&builder, value, parameter->pointee, &whole->copies[copies++]);
        else
            value_builder_add(&builder, value);
    }
    return detail_copy(&builder.detail);
}

void syscall_arguments_free(struct syscall_arguments *arguments)
{
    for (size_t call = 0; call < CALL_NUMBERS; call++)
        signature_free(arguments->signatures[call]);
}
