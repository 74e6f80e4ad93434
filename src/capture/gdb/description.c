#include "capture/gdb/description.h"

#include <ctype.h>
#include <elf.h>
#include <stdio.h>

#define MOST_DOCUMENTS 64
#define MOST_REGISTERS 65536
#define BLANKS " \t\r\n"

/* The value of an attribute of the tag, which ends in NUL. Empty if it has none. */
static void read_attribute(const char *tag, const char *name, char *value, size_t size)
{
    *value = '\0';
    for (const char *found = tag; (found = strstr(found + 1, name));) {
        const char *rest = found + strlen(name);
        rest += strspn(rest, BLANKS);
        if (!isspace((unsigned char)found[-1]) || *rest != '=')
            continue;

        rest += 1 + strspn(rest + 1, BLANKS);
        if (*rest)
            snprintf(value, size, "%.*s", (int)strcspn(rest + 1, "\"'"), rest + 1);
        return;
    }
}

static void add_register(struct description *description, const char *tag)
{
    struct target_register added = {0};
    char number[16];

    read_attribute(tag, "name", added.name, sizeof(added.name));
    read_attribute(tag, "bitsize", number, sizeof(number));
    added.size = (uint32_t)strtoul(number, NULL, 10) / 8;
    read_attribute(tag, "regnum", number, sizeof(number));
    if (*number)
        added.number = (uint32_t)strtoul(number, NULL, 10);
    else if (description->registers.count)
        added.number = vector_last(&description->registers)->number + 1;

    if (description->registers.count < MOST_REGISTERS)
        vector_push(&description->registers, added);
}

static bool is_named(const char *tag, const char *name)
{
    return strncmp(tag, name, strlen(name)) == 0 && isspace((unsigned char)tag[strlen(name)]);
}

/* Stubs use the prefix "xi" without declaring it, which an XML library would refuse. */
static void read_document(struct description *description, const char *name)
{
    AUTO_FREE char *text = description->documents++ < MOST_DOCUMENTS
                               ? description->fetch(description->context, name)
                               : NULL;

    for (char *tag = text, *end; tag && (tag = strchr(tag, '<')); tag = end ? end + 1 : NULL) {
        end = strstr(tag, text_after(tag, "<!--") ? "-->" : ">");
        if (end)
            *end = '\0';

        if (is_named(tag, "<reg")) {
            add_register(description, tag);
        } else if (is_named(tag, "<xi:include")) {
            char included[256];
            read_attribute(tag, "href", included, sizeof(included));
            read_document(description, included);
        }
    }
}

static int compare_registers(const void *left, const void *right)
{
    return COMPARE(((const struct target_register *)left)->number,
                   ((const struct target_register *)right)->number);
}

void description_read(struct description *description)
{
    uint64_t offset = 0;

    read_document(description, "target.xml");
    vector_sort(&description->registers, compare_registers);
    vector_each(each, &description->registers) {
        each->offset = offset;
        offset += each->size;
    }
}

/* Up to the pc, every register of these machines is a word. */
static const struct {
    unsigned machine;
    char name[4];
    uint32_t number;
} defaults[] = {
    {EM_386, "esp", 4},      {EM_386, "ebp", 5},     {EM_386, "eip", 8},
    {EM_X86_64, "rbp", 6},   {EM_X86_64, "rsp", 7},  {EM_X86_64, "rip", 16},
    {EM_ARM, "r7", 7},       {EM_ARM, "r11", 11},    {EM_ARM, "sp", 13},
    {EM_ARM, "lr", 14},      {EM_ARM, "pc", 15},     {EM_AARCH64, "x29", 29},
    {EM_AARCH64, "x30", 30}, {EM_AARCH64, "sp", 31}, {EM_AARCH64, "pc", 32},
    {EM_RISCV, "ra", 1},     {EM_RISCV, "sp", 2},    {EM_RISCV, "fp", 8},
    {EM_RISCV, "pc", 32},
};

void description_assume(struct description *description, unsigned machine, size_t word_size)
{
    for (size_t i = 0; i < COUNT_OF(defaults); i++) {
        struct target_register added = {"", defaults[i].number, (uint32_t)word_size,
                                        defaults[i].number * word_size};
        snprintf(added.name, sizeof(added.name), "%s", defaults[i].name);
        if (defaults[i].machine == machine)
            vector_push(&description->registers, added);
    }
}

const struct target_register *description_find(const struct description *description,
                                               const char *names)
{
    for (size_t length; (length = strcspn(names, " ")); names += length + (names[length] == ' ')) {
        vector_each(each, &description->registers) {
            if (strlen(each->name) == length && strncasecmp(each->name, names, length) == 0 &&
                each->size && each->size <= sizeof(uint64_t))
                return each;
        }
    }
    return NULL;
}
