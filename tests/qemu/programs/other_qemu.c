/*
 * Stands in for a QEMU with version INTERFACE of the plugin interface, which accepts OLDEST and up
 * and calls itself RELEASE. It loads a plugin as QEMU does, and runs one block of AArch64 five
 * times. The last run ends at its second instruction, as if by a fault.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#ifndef INTERFACE
#define INTERFACE 7
#define OLDEST 7
#define RELEASE "11.1.0"
#endif

#define START 0x1000

/* nop; ldr x0, [x1]; nop; b START */
static const uint32_t code[] = {0xd503201f, 0xf9400020, 0xd503201f, 0x17fffffd};

struct score {
    uint64_t *board;
    size_t offset;
};

#if INTERFACE < 7
#define CALL(function, ...) function(1, __VA_ARGS__)
static void (*translate)(uint64_t id, const void *block);
static void (*begin)(uint64_t id, unsigned processor);
#else
#define CALL(function, ...) function(__VA_ARGS__, NULL)
static void (*translate)(const void *block, void *data);
static void (*begin)(unsigned processor, void *data);
#endif

static void (*end)(void);
static void (*enter)(unsigned processor, void *data);
static void *enter_data;
static uint64_t balance;
static uint64_t additions[4];

/* clang-format off */
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void *call) { (void)id, translate = call; }
void qemu_plugin_register_vcpu_init_cb(uint64_t id, void *call) { (void)id, begin = call; }
void qemu_plugin_register_vcpu_exit_cb(void) {}
void qemu_plugin_register_atexit_cb(uint64_t id, void *call) { (void)id, end = call; }
size_t qemu_plugin_tb_n_insns(void) { return 4; }
const void *qemu_plugin_tb_get_insn(const uint32_t *block, size_t index) { return block + index; }
size_t qemu_plugin_insn_size(void) { return 4; }
uint64_t qemu_plugin_insn_vaddr(const uint32_t *word) { return START + 4 * (size_t)(word - code); }
void *qemu_plugin_scoreboard_new(void) { return &balance; }
void *qemu_plugin_scoreboard_find(void *board) { return board; }
/* clang-format on */

#if INTERFACE >= 6
void qemu_plugin_set_pc(void)
{
}
#endif

#if INTERFACE < 3
const void *qemu_plugin_insn_data(const uint32_t *word)
{
    return word;
}
#else
size_t qemu_plugin_insn_data(const uint32_t *word, void *buffer, size_t size)
{
    memcpy(buffer, word, size);
    return size;
}
#endif

void qemu_plugin_register_vcpu_tb_exec_cb(void *block, void *call, int flags, void *data)
{
    (void)block, (void)flags;
    enter = call;
    enter_data = data;
}

void qemu_plugin_register_vcpu_insn_exec_inline_per_vcpu(const uint32_t *word, int operation,
                                                         struct score sum, uint64_t amount)
{
    additions[word - code] = !operation && sum.board == &balance && !sum.offset ? amount : 0;
}

struct information {
    const char *target;
    int oldest;
    int current;
    bool is_system;
    int processors[2];
};

int main(int count, char **arguments)
{
    if (count < 3)
        return puts("QEMU emulator version " RELEASE "\nCopyright (c) Fabrice Bellard") < 0;

    char *option = strchr(arguments[2], ',');
    *option++ = '\0';
    void *plugin = dlopen(arguments[2] + strlen("file="), RTLD_NOW);
    int version = *(int *)dlsym(plugin, "qemu_plugin_version");
    int (*install)(uint64_t, void *, int, char **) = dlsym(plugin, "qemu_plugin_install");
    struct information information = {"aarch64", OLDEST, INTERFACE, true, {1, 1}};
    if (version < OLDEST || version > INTERFACE || install(1, &information, 1, &option))
        return 1;

    CALL(begin, 0);
    CALL(translate, code);
    for (int run = 0; run < 5; run++) {
        enter(0, enter_data);
        for (int i = 0; i < (run < 4 ? 4 : 2); i++)
            balance += additions[i];
    }
    end();
    return 0;
}
