#include "symbols/disassembly.h"

#include "config.h"
#include "symbols/riscv_text.h"

#include <gelf.h>
#include <inttypes.h>
#include <stdio.h>

#if HAVE_ZYDIS
#include <Zydis/Zydis.h>
#endif
#if HAVE_CAPSTONE
#include <capstone/capstone.h>
#endif

/* A shared Capstone is loaded on first use: relocating it doubles the program's time to start. */
#if HAVE_CAPSTONE && IS_STATIC
#define CAPSTONE(disassembler, name) name
#elif HAVE_CAPSTONE
#include <dlfcn.h>

#define QUOTED(number) #number
#define CAPSTONE_FILE(major) "libcapstone.so." QUOTED(major)
#define CAPSTONE(disassembler, name) ((__typeof__(name) *)dlsym((disassembler)->library, #name))
#endif

struct disassembler {
    /* Returns false if the bytes are no instruction. */
    bool (*decode)(struct disassembler *disassembler, struct bytes code, uint64_t address,
                   struct instruction *instruction);
    unsigned machine;
    size_t smallest;
    bool is_narrow;
#if HAVE_CAPSTONE
    void *library;
    csh capstone;
#endif
};

#if !HAVE_ZYDIS || !HAVE_CAPSTONE
static bool lacks(const char *what, const char *package, struct error *error)
{
    error_set(error, ERROR_NOT_BUILT, "this sonde was built without the disassembler for %s", what);
    return error_advise(error, "install %s, and build it again", package);
}
#endif

const struct recent_branch *recent_branch_at(struct bytes code)
{
    static const struct recent_branch erets = {"erets", 4, true};
    static const struct recent_branch eretu = {"eretu", 4, true};
    static const struct recent_branch jmpabs = {"jmpabs", 11, false};
    const uint8_t *next = code.next;

    if (bytes_left(&code) >= erets.size && memcmp(next + 1, "\x0f\x01\xca", 3) == 0)
        return next[0] == 0xf2 ? &erets : next[0] == 0xf3 ? &eretu : NULL;
    if (bytes_left(&code) >= jmpabs.size && next[0] == 0xd5 && !(next[1] & 0x88) && next[2] == 0xa1)
        return &jmpabs;
    return NULL;
}

#if HAVE_ZYDIS
static bool decode_x86(struct disassembler *disassembler, struct bytes code, uint64_t address,
                       struct instruction *instruction)
{
    bool is_wide = disassembler->machine == EM_X86_64;
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

    const struct recent_branch *recent = is_wide ? recent_branch_at(code) : NULL;
    if (recent) {
        snprintf(instruction->text, sizeof(instruction->text), "%s", recent->name);
        instruction->size = recent->size;
        return true;
    }

    ZydisDecoderInit(&decoder, is_wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     is_wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    if (ZYAN_FAILED(
            ZydisDecoderDecodeFull(&decoder, code.next, bytes_left(&code), &decoded, operands)))
        return false;

    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                              ZYDIS_PADDING_DISABLED);
    ZydisFormatterFormatInstruction(&formatter, &decoded, operands, decoded.operand_count_visible,
                                    instruction->text, sizeof(instruction->text), address, NULL);
    instruction->size = decoded.length;
    if (decoded.raw.imm[0].is_relative)
        instruction->target = address + decoded.length + (uint64_t)decoded.raw.imm[0].value.s;
    return true;
}

static bool start_x86(struct disassembler *disassembler, struct error *error)
{
    (void)error;
    disassembler->decode = decode_x86;
    disassembler->smallest = 1;
    return true;
}
#else
static bool start_x86(struct disassembler *disassembler, struct error *error)
{
    (void)disassembler;
    return lacks("x86", PACKAGES_ZYDIS, error);
}
#endif

#if HAVE_CAPSTONE
static bool decode_arm(struct disassembler *disassembler, struct bytes code, uint64_t address,
                       struct instruction *instruction)
{
    csh capstone = disassembler->capstone;
    cs_insn *decoded;
    if (!CAPSTONE(disassembler, cs_disasm)(capstone, code.next, bytes_left(&code), address, 1,
                                           &decoded))
        return false;

    snprintf(instruction->text, sizeof(instruction->text), "%s%s%s", decoded->mnemonic,
             *decoded->op_str ? " " : "", decoded->op_str);
    instruction->size = decoded->size;

    const char *last_operand = strrchr(decoded->op_str, '#');
    if (last_operand &&
        CAPSTONE(disassembler, cs_insn_group)(capstone, decoded, CS_GRP_BRANCH_RELATIVE))
        instruction->target = strtoull(last_operand + 1, NULL, 0);
    CAPSTONE(disassembler, cs_free)(decoded, 1);
    return true;
}

static bool start_arm(struct disassembler *disassembler, bool is_thumb, struct error *error)
{
    bool is_wide = disassembler->machine == EM_AARCH64;
    cs_mode mode = is_thumb && !is_wide ? CS_MODE_THUMB | CS_MODE_MCLASS : CS_MODE_ARM;

#if !IS_STATIC
    disassembler->library = dlopen(CAPSTONE_FILE(CS_API_MAJOR), RTLD_NOW);
    if (!disassembler->library) {
        error_set(error, ERROR_SYSTEM, "cannot load the disassembler for Arm: %s", dlerror());
        return error_advise(error, "install libcapstone%d (Fedora and Arch: capstone)",
                            CS_API_MAJOR);
    }
#endif
    if (CAPSTONE(disassembler, cs_open)(is_wide ? CS_ARCH_ARM64 : CS_ARCH_ARM, mode,
                                        &disassembler->capstone) != CS_ERR_OK)
        return error_set(error, ERROR_NOT_BUILT, "Capstone was built without Arm");

    CAPSTONE(disassembler, cs_option)(disassembler->capstone, CS_OPT_DETAIL, CS_OPT_ON);
    disassembler->decode = decode_arm;
    disassembler->smallest = mode == CS_MODE_ARM ? 4 : 2;
    return true;
}
#else
static bool start_arm(struct disassembler *disassembler, bool is_thumb, struct error *error)
{
    (void)disassembler;
    (void)is_thumb;
    return lacks("Arm", PACKAGES_CAPSTONE, error);
}
#endif

/* Capstone has RISC-V only from version 5. */
static bool decode_riscv(struct disassembler *disassembler, struct bytes code, uint64_t address,
                         struct instruction *instruction)
{
    return riscv_text_decode(code, address, !disassembler->is_narrow, instruction);
}

static bool start_riscv(struct disassembler *disassembler)
{
    disassembler->decode = decode_riscv;
    disassembler->smallest = 2;
    return true;
}

struct disassembler *disassembler_create(unsigned machine, bool is_narrow, struct error *error)
{
    struct disassembler *disassembler = memory_new(struct disassembler);
    bool ok;

    disassembler->machine = machine;
    disassembler->is_narrow = is_narrow;
    if (machine == EM_X86_64 || machine == EM_386)
        ok = start_x86(disassembler, error);
    else if (machine == EM_ARM || machine == EM_AARCH64)
        ok = start_arm(disassembler, is_narrow, error);
    else if (machine == EM_RISCV)
        ok = start_riscv(disassembler);
    else
        ok = error_set(error, ERROR_UNSUPPORTED,
                       "only x86, Arm, AArch64 and RISC-V code can be disassembled");

    if (ok)
        return disassembler;
    free(disassembler);
    return NULL;
}

struct disassembler *disassembler_create_at(const struct image *image, uint64_t address,
                                            struct error *error)
{
    bool is_narrow = image->machine == EM_RISCV ? gelf_getclass(image->elf) == ELFCLASS32
                                                : image_is_thumb_at(image, address);

    return disassembler_create(image->machine, is_narrow, error);
}

struct instruction disassembler_decode(struct disassembler *disassembler, struct bytes code,
                                       uint64_t address)
{
    struct instruction instruction = {0};

    if (!disassembler->decode(disassembler, code, address, &instruction)) {
        instruction.size = MIN(disassembler->smallest, bytes_left(&code));
        snprintf(instruction.text, sizeof(instruction.text), "(data) 0x%" PRIx64,
                 bytes_fixed(&code, instruction.size));
    }
    return instruction;
}

void disassembler_free(struct disassembler *disassembler)
{
#if HAVE_CAPSTONE
    if (disassembler && disassembler->capstone)
        CAPSTONE(disassembler, cs_close)(&disassembler->capstone);
#endif
    free(disassembler);
}
