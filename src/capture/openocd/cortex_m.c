#include "capture/openocd/cortex_m.h"

#include "capture/openocd/registers.h"

#include <gelf.h>
#include <inttypes.h>

#define FLASH_PATIENCE (600 * SECOND)
#define WORDS_COMPARED 48 /* of each section */

/* A script that gives the word at an address. */
static char *reading_of(const struct cortex_m *core, uint32_t address)
{
    if (core->has_read_memory)
        return text_format("read_memory 0x%" PRIx32 " 32 1", address);
    return text_format("mem2array sonde_word 32 0x%" PRIx32 " 1; set sonde_word(0)", address);
}

static bool take_word(const struct cortex_m *core, uint32_t *value, struct error *error)
{
    uint64_t number = 0;
    bool ok = openocd_number(&core->openocd, &number, error);

    *value = (uint32_t)number;
    return ok;
}

bool cortex_m_read(struct cortex_m *core, uint32_t address, uint32_t *value, struct error *error)
{
    AUTO_FREE char *script = reading_of(core, address);
    return openocd_run(&core->openocd, error, "%s", script) && take_word(core, value, error);
}

bool cortex_m_read_words(struct cortex_m *core, uint32_t address, unsigned count,
                         byte_buffer *bytes, struct error *error)
{
    struct openocd *openocd = &core->openocd;
    bool ok = core->has_read_memory
                  ? openocd_run(openocd, error, "read_memory 0x%" PRIx32 " 32 %u", address, count)
                  : openocd_run(openocd, error,
                                "mem2array sonde_word 32 0x%" PRIx32 " %u; set sonde_words {}; "
                                "while {[llength $sonde_words] < %u} {lappend sonde_words "
                                "$sonde_word([llength $sonde_words])}; set sonde_words",
                                address, count, count);

    char *next = openocd->answer;
    for (unsigned i = 0; ok && i < count; i++) {
        const char *start = next;
        buffer_put_fixed(bytes, (uint32_t)strtoul(start, &next, 0), 4);
        if (next == start)
            return error_set(error, ERROR_TARGET, "OpenOCD gave %u words of %u", i, count);
    }
    return ok;
}

bool cortex_m_read_often(struct cortex_m *core, uint32_t address, unsigned count, id_list *values,
                         struct error *error)
{
    /* A block read would move on to the next address. */
    AUTO_FREE char *script = reading_of(core, address);
    bool ok = openocd_run(&core->openocd, error,
                          "set sonde_words {}; while {[llength $sonde_words] < %u} "
                          "{lappend sonde_words [%s]}; set sonde_words",
                          count, script);

    char *next = core->openocd.answer;
    for (unsigned i = 0; ok && i < count && *next; i++)
        vector_push(values, (uint32_t)strtoul(next, &next, 0));
    return ok;
}

bool cortex_m_write(struct cortex_m *core, uint32_t address, uint32_t value, struct error *error)
{
    return openocd_run(&core->openocd, error, "mww 0x%" PRIx32 " 0x%" PRIx32, address, value);
}

bool cortex_m_get(struct cortex_m *core, const char *name, uint32_t *value, struct error *error)
{
    return openocd_run(&core->openocd, error, "%sreg %s", core->prefix, name) &&
           take_word(core, value, error);
}

bool cortex_m_set(struct cortex_m *core, const char *name, uint32_t value, struct error *error)
{
    return openocd_run(&core->openocd, error, "reg %s 0x%" PRIx32, name, value);
}

/* Left to itself, OpenOCD looks only ten times a second. */
bool cortex_m_poll(struct cortex_m *core, struct error *error)
{
    if (!openocd_run(&core->openocd, error, "catch poll; [target current] curstate"))
        return false;

    core->is_halted = strcmp(core->openocd.answer, "halted") == 0;
    return true;
}

bool cortex_m_halt(struct cortex_m *core, struct error *error)
{
    core->is_halted = core->is_halted || openocd_run(&core->openocd, error, "halt");
    return core->is_halted;
}

bool cortex_m_resume(struct cortex_m *core, struct error *error)
{
    core->is_halted = core->is_halted && !openocd_run(&core->openocd, error, "resume");
    return !core->is_halted;
}

/* Turns the trace blocks and the cycle counter on, and sampling off. */
static bool cortex_m_prepare(struct cortex_m *core, struct error *error)
{
    uint32_t demcr;

    if (!cortex_m_read(core, DEMCR, &demcr, error) ||
        !cortex_m_write(core, DEMCR, demcr | DEMCR_TRCENA, error))
        return false;

    /* Only some cores have the lock, and Armv6-M ones may refuse the address. */
    if (core->can_sample)
        cortex_m_write(core, DWT_LAR, LAR_KEY, IGNORED_ERROR);
    return !core->has_cycle_counter || cortex_m_write(core, DWT_CTRL, DWT_CYCCNTENA, error);
}

bool cortex_m_reset(struct cortex_m *core, struct error *error)
{
    if (!openocd_run(&core->openocd, error, "reset halt; wait_halt 2000"))
        return error_prefix(error, "cannot reset the chip");

    core->is_halted = true;
    return cortex_m_prepare(core, error);
}

bool cortex_m_has_command(struct cortex_m *core, const char *name)
{
    return openocd_run(&core->openocd, IGNORED_ERROR, "info commands %s", name) &&
           *core->openocd.answer;
}

/* Armv6-M, and the baseline of Armv8-M, have neither counter nor ITM, and no bit that says so. */
static bool is_baseline(uint32_t cpuid)
{
    uint32_t part = cpuid >> 4 & 0xfff;
    return part == 0xc20 || part == 0xc21 || part == 0xc60 || part == 0xd20;
}

bool cortex_m_attach(struct cortex_m *core, struct error *error)
{
    uint32_t cpuid;

    core->has_read_memory = cortex_m_has_command(core, "read_memory");
    core->prefix = cortex_m_has_command(core, "ocd_reg") ? "ocd_" : "";
    if (!cortex_m_read(core, CPUID, &cpuid, error) || !cortex_m_poll(core, error) ||
        !cortex_m_read(core, DEMCR, &core->original_demcr, error) ||
        !cortex_m_write(core, DEMCR, core->original_demcr | DEMCR_TRCENA, error) ||
        !cortex_m_read(core, DWT_CTRL, &core->original_dwt_ctrl, error)) {
        error_prefix(error, "OpenOCD is running, but cannot reach a Cortex-M core");
        return error_advise(error,
                            "check the board's power, the debug wires and the target script");
    }

    core->is_attached = true;
    core->was_halted = core->is_halted;
    core->is_armv8 = (cpuid >> 8 & 0xff) != 0xc2 && !is_baseline(cpuid); /* 0xc2x: M3 to M7 */
    core->has_cycle_counter = !is_baseline(cpuid) && !(core->original_dwt_ctrl & DWT_NOCYCCNT);
    core->can_sample = core->has_cycle_counter && !(core->original_dwt_ctrl & DWT_NOTRCPKT);
    return cortex_m_prepare(core, error);
}

bool cortex_m_break_at(struct cortex_m *core, const id_list *addresses, struct error *error)
{
    for (size_t i = core->breakpoints.count; i-- > 0;) {
        uint32_t address = core->breakpoints.items[i];
        if (id_list_has(addresses, address))
            continue;
        if (!openocd_run(&core->openocd, error, "rbp 0x%" PRIx32, address))
            return false;
        vector_remove(&core->breakpoints, i);
    }

    vector_each(address, addresses) {
        if (id_list_has(&core->breakpoints, *address))
            continue;
        if (!openocd_run(&core->openocd, error, "bp 0x%" PRIx32 " 2 hw", *address)) {
            error_prefix(error, "cannot set a breakpoint at 0x%08" PRIx32, *address);
            return error_advise(
                error, "each phase needs one of the chip's few breakpoints, and those of a "
                       "Cortex-M3 or M4 do not work on code in RAM: name fewer or other phases");
        }
        vector_push(&core->breakpoints, *address);
    }
    return true;
}

bool cortex_m_restore(struct cortex_m *core, struct error *error)
{
    /* Tap and preset may change only while sampling is off. */
    uint32_t control = core->original_dwt_ctrl;
    bool ok =
        !core->is_attached ||
        (cortex_m_break_at(core, &(id_list){0}, error) &&
         (!core->has_cycle_counter ||
          (cortex_m_write(core, DWT_CTRL, control & ~DWT_PCSAMPLENA, error) &&
           cortex_m_write(core, DWT_CTRL, control, error))) &&
         cortex_m_write(core, DEMCR, core->original_demcr, error) && cortex_m_poll(core, error) &&
         (core->was_halted ? cortex_m_halt(core, error) : cortex_m_resume(core, error)));

    core->is_attached = false;
    vector_free(&core->breakpoints);
    return ok;
}

bool cortex_m_flash(struct cortex_m *core, const struct image *image, struct error *error)
{
    /* An OpenOCD that was joined may have another working directory. */
    AUTO_FREE char *path = realpath(image->path, NULL);
    AUTO_FREE char *name = openocd_quote(path ? path : image->path);
    uint64_t patience = core->openocd.patience;

    core->openocd.patience = FLASH_PATIENCE;
    bool ok = openocd_run(&core->openocd, error,
                          "reset init; flash write_image erase %s 0 elf; verify_image %s 0 elf",
                          name, name);
    core->openocd.patience = patience;
    return ok ? cortex_m_reset(core, error) : error_prefix(error, "cannot flash %s", image->path);
}

/* Code that runs from RAM is compared where it is stored, as it may not have been copied yet. */
static bool find_stored(const struct image *image, uint64_t offset, uint32_t *address)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
        *address = (uint32_t)(segment.p_paddr + offset - segment.p_offset);
        if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz)
            return true;
    }
    return false;
}

struct image_check {
    unsigned compared;
    unsigned different;
};

static void compare_section(struct cortex_m *core, const struct image *image,
                            const GElf_Shdr *section, struct image_check *comparison)
{
    uint64_t step = MAX(section->sh_size / WORDS_COMPARED / 4, 1) * 4;

    for (uint64_t at = -section->sh_addr % 4; at + 4 <= section->sh_size; at += step) {
        uint64_t offset;
        struct bytes bytes = image_bytes_at(image, section->sh_addr + at, &offset);
        uint32_t stored;
        uint32_t word;
        if (bytes_left(&bytes) < 4 || !find_stored(image, offset, &stored))
            continue;

        comparison->compared++;
        comparison->different +=
            !cortex_m_read(core, stored, &word, IGNORED_ERROR) || word != bytes_fixed(&bytes, 4);
    }
}

bool cortex_m_check_image(struct cortex_m *core, const struct image *image, struct error *error)
{
    struct image_check comparison = {0};

    for (Elf_Scn *section = NULL; image->elf && (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
            (header.sh_flags & SHF_EXECINSTR))
            compare_section(core, image, &header, &comparison);
    }

    /* One word may be a checksum or a version, filled in after linking. */
    if (comparison.different <= 1)
        return true;

    error_set(error, ERROR_MISMATCH,
              "%s is not the program on the chip: %u of %u words of its code differ", image->path,
              comparison.different, comparison.compared);
    return error_advise(error, "pass the ELF that was flashed with --elf, or flash this one with "
                               "--flash");
}

void cortex_m_note_halt(struct cortex_m *core, uint32_t pc, struct diagnostics *diagnostics)
{
    diagnostics_warn(diagnostics, "core-halted",
                     "the core halted at {address:hex8}, which ended the recording: at a BKPT "
                     "instruction, after a lockup, or for another debugger",
                     pc);
    core->was_halted = true;
}
