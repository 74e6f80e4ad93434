/* Symbol lists, signatures, and what a GDB stub or OpenOCD might answer. */
#include "capture/gdb/description.h"
#include "capture/gdb/remote.h"
#include "capture/openocd/openocd.h"
#include "fuzz.h"
#include "os/files.h"
#include "symbols/list.h"
#include "symbols/names.h"
#include "symbols/signatures/convention.h"

#include <elf.h>
#include <sys/socket.h>
#include <unistd.h>

#define SOCKET_ROOM 32768

void fuzz_symbol_list(struct bytes input)
{
    byte_buffer text = {0};
    struct error error;

    buffer_put(&text, input.next, bytes_left(&input));
    struct image *image = symbol_list_parse(text, "list", &error);
    if (!image)
        return;

    vector_each(symbol, &image->symbols) {
        const struct symbol *found = symbol_table_find(&image->symbols, symbol->address);
        assert(!found || found->address <= symbol->address);
        free(name_demangle(symbol->name));
    }
    image_close(image);
}

/* Each packet of the input is the next document that is asked for. */
static char *next_reply(void *context, const char *name)
{
    byte_buffer reply = {0};
    enum remote_scan scan;
    uint64_t value;
    (void)name;

    do {
        scan = remote_scan(context, &reply);
    } while (scan == REMOTE_DAMAGED || scan == REMOTE_REFUSAL);

    char *text = scan == REMOTE_PACKET ? text_copy((const char *)reply.items) : NULL;
    if (text)
        remote_parse_value(text, sizeof(value), reply.count % 2, &value);
    vector_free(&reply);
    return text;
}

/* The same, with no packets to get right: documents end at a NUL. */
static char *next_document(void *context, const char *name)
{
    struct bytes *input = context;
    size_t length = strnlen((const char *)input->next, bytes_left(input));
    char *text = length ? text_copy_bytes(input->next, length) : NULL;
    (void)name;

    bytes_take(input, MIN(length + 1, bytes_left(input)));
    return text;
}

void fuzz_gdb_replies(struct bytes input)
{
    char *(*const fetchers[])(void *, const char *) = {next_reply, next_document};

    for (size_t i = 0; i < COUNT_OF(fetchers); i++) {
        struct bytes rest = input;
        struct description description = {fetchers[i], &rest};

        description_read(&description);
        description_find(&description, "pc rip eip");
        vector_free(&description.registers);
    }
}

void fuzz_tcl_replies(struct bytes input)
{
    byte_buffer trace = {0};
    struct error error;
    uint64_t number;
    int ends[2];

    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    assert(file_write_all(ends[1], input.next, MIN(bytes_left(&input), SOCKET_ROOM)));
    shutdown(ends[1], SHUT_WR);

    struct openocd openocd = {.socket = ends[0], .patience = SECOND, .trace = &trace};
    while (!openocd.is_gone) {
        if (openocd_run(&openocd, &error, "version"))
            openocd_number(&openocd, &number, &error);
    }
    openocd_close(&openocd);
    vector_free(&trace);
    close(ends[1]);
}

/* The same bytes then stand as a detail of values, with the first of them for its fields. */
void fuzz_signature(struct bytes input)
{
    AUTO_FREE char *text = text_copy_bytes(input.next, bytes_left(&input));
    struct signature *signature = signature_parse(text, IGNORED_ERROR);
    uint64_t fields[2 * VALUE_FIELDS];

    if (signature)
        convention_place_all(bytes_left(&input) % 2 ? EM_X86_64 : EM_AARCH64, signature);
    signature_free(signature);

    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = bytes_fixed(&input, 1);
    free(values_describe(&(struct detail){DETAIL_ARGUMENTS, fields, COUNT_OF(fields), text}));
}
