/*
 * The part of QEMU's plugin interface that is used here, in each of its versions. Distributions do
 * not all ship QEMU's header, and one build of the plugin has to serve them all.
 *
 *     1       up to QEMU 8.2    inline additions go to one address, for all processors
 *     2       9.0               they go to a scoreboard, which has a place for each processor
 *     3       9.1               an instruction's bytes are copied out, and not pointed to
 *     4 to 6  9.2 to 11.0       the target's memory can be read
 *     7       11.1              callbacks lose the plugin's id, and gain a pointer of its own
 *
 * Every function is weak, so that one which this QEMU lacks is null.
 */
#ifndef SONDE_QEMU_INTERFACE_H
#define SONDE_QEMU_INTERFACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))
#define IMPORTED __attribute__((weak, visibility("default")))

#define FIRST_WITH_SCOREBOARDS 2
#define FIRST_WITH_COPIED_BYTES 3
#define FIRST_WITHOUT_IDS 7

#define READS_NO_REGISTERS 0
#define INLINE_ADD 0
#define ON_STORES 2
#define ON_ALL_ACCESSES 3

struct emulator {
    const char *target;
    int oldest_interface;
    int interface;
    bool is_system;
    struct {
        int initial;
        int most;
    } processors; /* only in system mode */
};

struct block;
struct instruction;
struct scoreboard;

struct score {
    struct scoreboard *board;
    size_t offset;
};

typedef void run_callback(unsigned processor, void *data);

/* Its parameters depend on the version. Before 7, QEMU ignores the `data` that goes with it. */
typedef void any_callback(void);

IMPORTED void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, any_callback *call, void *data);
IMPORTED void qemu_plugin_register_vcpu_init_cb(uint64_t id, any_callback *call, void *data);
IMPORTED void qemu_plugin_register_vcpu_exit_cb(uint64_t id, any_callback *call, void *data);
IMPORTED void qemu_plugin_register_atexit_cb(uint64_t id, any_callback *call, void *data);

IMPORTED size_t qemu_plugin_tb_n_insns(const struct block *block);
IMPORTED struct instruction *qemu_plugin_tb_get_insn(const struct block *block, size_t index);
IMPORTED size_t qemu_plugin_insn_size(const struct instruction *instruction);
IMPORTED uint64_t qemu_plugin_insn_vaddr(const struct instruction *instruction);
IMPORTED void *qemu_plugin_insn_haddr(const struct instruction *instruction);

/* Before 3, it ignores the buffer and returns the bytes' address. */
IMPORTED uintptr_t qemu_plugin_insn_data(const struct instruction *instruction, void *buffer,
                                         size_t size);

IMPORTED void qemu_plugin_register_vcpu_tb_exec_cb(struct block *block, run_callback *call,
                                                   int flags, void *data);
IMPORTED void qemu_plugin_register_vcpu_insn_exec_cb(struct instruction *instruction,
                                                     run_callback *call, int flags, void *data);

typedef void access_callback(unsigned processor, uint32_t access, uint64_t address, void *data);

/* It is called after each access that the instruction makes. */
IMPORTED void qemu_plugin_register_vcpu_mem_cb(struct instruction *instruction,
                                               access_callback *call, int flags, int accesses,
                                               void *data);
IMPORTED bool qemu_plugin_mem_is_store(uint32_t access);

/* Only in 1. */
IMPORTED void qemu_plugin_register_vcpu_insn_exec_inline(struct instruction *instruction,
                                                         int operation, void *sum, uint64_t amount);

/* From 2. */
IMPORTED struct scoreboard *qemu_plugin_scoreboard_new(size_t size);
IMPORTED void *qemu_plugin_scoreboard_find(struct scoreboard *board, unsigned processor);
IMPORTED void qemu_plugin_register_vcpu_insn_exec_inline_per_vcpu(struct instruction *instruction,
                                                                  int operation, struct score sum,
                                                                  uint64_t amount);

/* From 4. The array is GLib's, which QEMU has loaded. */
struct byte_array {
    uint8_t *data;
    unsigned size;
};

IMPORTED struct byte_array *g_byte_array_new(void);
IMPORTED bool qemu_plugin_read_memory_vaddr(uint64_t address, struct byte_array *bytes,
                                            size_t size);

/*
 * What that function calls. These two are no part of the interface, but a QEMU that can load
 * modules, as distributions build it, exports them.
 */
IMPORTED void *qemu_get_cpu(int index);
IMPORTED int cpu_memory_rw_debug(void *processor, uint64_t address, void *bytes, size_t size,
                                 bool is_write);

/* From 6. It is never called: it only shows the version. */
IMPORTED void qemu_plugin_set_pc(uint64_t address);

/* What QEMU looks for in a plugin. */
EXPORTED extern int qemu_plugin_version;
EXPORTED int qemu_plugin_install(uint64_t id, const struct emulator *emulator, int count,
                                 char **arguments);

#endif
