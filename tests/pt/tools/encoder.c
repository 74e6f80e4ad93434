/*
 * Single-steps a program, and writes what a processor would have: PREFIX.N, through libipt's
 * encoder, with simple-pt's PREFIX.sideband and PREFIX.cpuid. PREFIX.steps is the ground truth: a
 * line for each instruction, with its address, kind, processor and the TSC when it was done.
 *
 *     encoder PREFIX SETTINGS[,SETTINGS...] PROGRAM [ARGUMENTS...]
 *
 * Each SETTINGS is a list such as "cyc+psb=512". The second is written to PREFIX1, and so on.
 */
#include <Zydis/Zydis.h>
#include <fcntl.h>
#include <intel-pt.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_STEPS (1 << 22)
#define RATIO 30 /* of the TSC and the core alike, so a cycle is a tick */
#define TICKS_A_CRYSTAL 50
#define MTC_PERIOD 3
#define MTC_TICKS (TICKS_A_CRYSTAL << MTC_PERIOD)
#define TICKS_IN_KERNEL 1500
#define RETURNS 64

enum kind {
    OTHER,
    CONDITION,
    JUMP,
    INDIRECT_JUMP,
    CALL,
    INDIRECT_CALL,
    RETURN,
    SYSTEM_CALL
};

static const char *const kind_names[] = {"other", "condition", "jump",   "ijump",
                                         "call",  "icall",     "return", "syscall"};

static struct step {
    uint64_t address;
    uint8_t size;
    uint8_t kind;
} steps[MOST_STEPS];
static size_t step_count;
static char maps[1 << 16];

struct settings {
    uint64_t has_cyc, has_mtc, has_no_tsc, has_no_compression, has_long_tnt, defers_tips;
    uint64_t psb_period, interrupt_period, cpus, repeats, start;
    uint64_t mebibytes; /* repeat it until the trace is this large */
};

static struct trace {
    struct settings settings;
    FILE *files[2];
    unsigned cpu;
    uint64_t since_psb;
    uint64_t last_address;
    uint64_t now;
    uint64_t told; /* the time, to the decoder */
    struct pt_packet_tnt bits;
    uint64_t deferred; /* a TIP's address, or 0 */
    uint64_t returns[RETURNS];
    unsigned return_top, return_count;
} trace;

static void check(bool ok, const char *what)
{
    if (!ok) {
        perror(what);
        exit(1);
    }
}

static struct step describe(int memory, uint64_t address)
{
    uint8_t code[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ssize_t size = pread(memory, code, sizeof(code), (off_t)address);
    ZydisDisassembledInstruction decoded;
    check(size > 0 && ZYAN_SUCCESS(ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, address, code,
                                                         (size_t)size, &decoded)),
          "decoding");

    bool is_direct = decoded.operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    ZydisInstructionCategory category = decoded.info.meta.category;
    enum kind kind = category == ZYDIS_CATEGORY_COND_BR     ? CONDITION
                     : category == ZYDIS_CATEGORY_UNCOND_BR ? (is_direct ? JUMP : INDIRECT_JUMP)
                     : category == ZYDIS_CATEGORY_CALL      ? (is_direct ? CALL : INDIRECT_CALL)
                     : category == ZYDIS_CATEGORY_RET       ? RETURN
                     : category == ZYDIS_CATEGORY_SYSCALL   ? SYSTEM_CALL
                                                            : OTHER;
    return (struct step){address, decoded.info.length, kind};
}

static int open_of(pid_t pid, const char *name)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    return open(path, O_RDONLY);
}

static void read_maps(pid_t pid)
{
    int file = open_of(pid, "maps");
    size_t size = 0;

    for (ssize_t got; (got = read(file, maps + size, sizeof(maps) - 1 - size)) > 0;)
        size += (size_t)got;
    maps[size] = '\0';
    close(file);
}

static void step_through(char **command)
{
    int status;
    pid_t pid = fork();
    if (!pid) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execvp(command[0], command);
        _exit(127);
    }
    check(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status), command[0]);

    int memory = open_of(pid, "mem");
    for (long signal = 0; WIFSTOPPED(status);) {
        uint64_t address =
            (uint64_t)ptrace(PTRACE_PEEKUSER, pid, offsetof(struct user, regs.rip), 0);
        struct step step = describe(memory, address);
        if (step.kind == SYSTEM_CALL)
            read_maps(pid);
        ptrace(PTRACE_SINGLESTEP, pid, 0, signal);
        waitpid(pid, &status, 0);

        /* Neither a signal's arrival nor its delivery runs an instruction, and REP counts once. */
        bool has_run = !signal;
        signal = WIFSTOPPED(status) && WSTOPSIG(status) != SIGTRAP ? WSTOPSIG(status) : 0;
        bool is_repeat =
            step_count && step.kind == OTHER && steps[step_count - 1].address == address;
        check(step_count < MOST_STEPS, "too many steps");
        if (has_run && !signal && !is_repeat)
            steps[step_count++] = step;
    }
}

static void put(struct pt_packet packet)
{
    static uint8_t buffer[32];
    static struct pt_encoder *encoder;
    if (!encoder)
        encoder = pt_alloc_encoder(
            &(struct pt_config){sizeof(struct pt_config), buffer, buffer + sizeof(buffer)});

    pt_enc_sync_set(encoder, 0);
    int size = pt_enc_next(encoder, &packet);
    check(size > 0, "encoding");
    trace.since_psb += fwrite(buffer, 1, (size_t)size, trace.files[trace.cpu]);
}

static void put_address(enum pt_packet_type type, uint64_t address)
{
    uint64_t changed = address ^ trace.last_address;
    enum pt_ip_compression compression = !address           ? pt_ipc_suppressed
                                         : !(changed >> 16) ? pt_ipc_update_16
                                         : !(changed >> 32) ? pt_ipc_update_32
                                         : address & 1      ? pt_ipc_sext_48
                                         : address & 2      ? pt_ipc_update_48
                                                            : pt_ipc_full;

    put((struct pt_packet){type, .payload.ip = {compression, address}});
    trace.last_address = address ? address : trace.last_address;
}

static void flush_bits(void)
{
    if (trace.bits.bit_size)
        put((struct pt_packet){trace.bits.bit_size > 6 ? ppt_tnt_64 : ppt_tnt_8,
                               .payload.tnt = trace.bits});
    if (trace.deferred)
        put_address(ppt_tip, trace.deferred);
    trace.bits = (struct pt_packet_tnt){0};
    trace.deferred = 0;
}

static void put_cycles(uint64_t time)
{
    if (trace.settings.has_cyc && time > trace.told)
        put((struct pt_packet){ppt_cyc, .payload.cyc.value = time - trace.told});
    trace.told = time;
}

static void pass_time(uint64_t ticks)
{
    uint64_t edge = (trace.now / MTC_TICKS + 1) * MTC_TICKS;

    for (trace.now += ticks; trace.settings.has_mtc && edge <= trace.now; edge += MTC_TICKS) {
        flush_bits();
        put_cycles(edge);
        put((struct pt_packet){ppt_mtc, .payload.mtc.ctc = (uint8_t)(edge / MTC_TICKS)});
    }
}

static void put_bit(bool is_taken)
{
    put_cycles(trace.now);
    trace.bits.payload = trace.bits.payload << 1 | is_taken;
    if (++trace.bits.bit_size == (trace.settings.has_long_tnt ? 47 : 6) || trace.settings.has_cyc)
        flush_bits();
}

static void put_flow(enum pt_packet_type type, uint64_t address)
{
    flush_bits();
    put_cycles(trace.now);
    put_address(type, address);
}

/* With an address of 0, tracing is off. */
static void put_psb(uint64_t address)
{
    flush_bits();
    put((struct pt_packet){ppt_psb});
    trace.since_psb = trace.last_address = trace.return_count = 0;
    if (!trace.settings.has_no_tsc)
        put((struct pt_packet){ppt_tsc, .payload.tsc.tsc = trace.told = trace.now});
    if (trace.settings.has_mtc)
        put((struct pt_packet){ppt_tma, .payload.tma = {(uint16_t)(trace.now / TICKS_A_CRYSTAL),
                                                        trace.now % TICKS_A_CRYSTAL}});
    put((struct pt_packet){ppt_cbr, .payload.cbr.ratio = RATIO});
    put((struct pt_packet){ppt_mode, .payload.mode = {pt_mol_exec, .bits.exec.csl = 1}});
    if (address)
        put_address(ppt_fup, address);
    put((struct pt_packet){ppt_psbend});
}

/* With two processors, the thread comes back on the other one. */
static void visit_kernel(uint64_t next)
{
    put_flow(ppt_tip_pgd, 0);
    pass_time(TICKS_IN_KERNEL);
    if (trace.settings.cpus > 1) {
        trace.cpu = !trace.cpu;
        put_psb(0);
    }
    if (next)
        put_flow(ppt_tip_pge, next);
}

static void put_indirect(uint64_t target)
{
    if (trace.settings.defers_tips && trace.bits.bit_size && !trace.deferred)
        trace.deferred = target;
    else
        put_flow(ppt_tip, target);
}

static void put_step(const struct step *step, uint64_t next)
{
    uint64_t after = step->address + step->size;

    if (step->kind == INDIRECT_CALL || (step->kind == CALL && next != after)) {
        trace.returns[++trace.return_top % RETURNS] = after;
        trace.return_count += trace.return_count < RETURNS;
    }
    if (step->kind == CONDITION) {
        put_bit(next != after);
    } else if (step->kind == INDIRECT_CALL || step->kind == INDIRECT_JUMP) {
        put_indirect(next);
    } else if (step->kind == RETURN) {
        bool matches = !trace.settings.has_no_compression && trace.return_count &&
                       trace.returns[trace.return_top-- % RETURNS] == next;
        trace.return_count = matches ? trace.return_count - 1 : 0;
        matches ? put_bit(true) : put_flow(ppt_tip, next);
    } else if (step->kind == SYSTEM_CALL) {
        visit_kernel(next);
    } else if (step->kind == OTHER && next != after) {
        put_flow(ppt_fup, after);
        visit_kernel(next);
    }
}

static FILE *create(const char *prefix, const char *suffix)
{
    char path[4096];

    snprintf(path, sizeof(path), "%s.%s", prefix, suffix);
    FILE *file = fopen(path, "w");
    check(file, path);
    return file;
}

/* It is the same in every process. simple-pt leaves it out, but then libipt loses its way. */
static void write_vdso(const char *prefix, FILE *sideband, uint64_t start, uint64_t size)
{
    FILE *file = create(prefix, "vdso");

    fwrite((const void *)getauxval(AT_SYSINFO_EHDR), 1, size, file);
    fclose(file);
    fprintf(sideband, "1.000000 100 1000 %" PRIx64 " 0 %" PRIx64 "\t%s.vdso\n", start, size,
            prefix);
}

static void write_sideband(const char *prefix)
{
    FILE *file = create(prefix, "sideband");
    fprintf(file, "meta nom_freq %d\nmeta mtc_freq %d\n", RATIO,
            trace.settings.has_mtc ? MTC_PERIOD + 1 : 0);

    for (const char *line = maps; *line; line = strchr(line, '\n') + 1) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        uint64_t end = strtoull(rest + 1, &rest, 16);
        const char *path = line + strcspn(line, "/\n");
        if (strncmp(path - strlen("[vdso]"), "[vdso]", strlen("[vdso]")) == 0)
            write_vdso(prefix, file, start, end - start);
        else if (rest[3] == 'x' && *path == '/')
            fprintf(file, "1.000000 100 1000 %" PRIx64 " %llu %" PRIx64 "\t%.*s\n", start,
                    strtoull(rest + 6, NULL, 16), end - start, (int)strcspn(path, "\n"), path);
    }
    fclose(file);

    file = create(prefix, "cpuid");
    fprintf(file, "Supports PT\nTSC ratio:\t\t2 %d\n", 2 * TICKS_A_CRYSTAL);
    fclose(file);
}

static void write_trace(const char *prefix)
{
    const struct settings *settings = &trace.settings;
    FILE *truth = create(prefix, "steps");

    for (unsigned cpu = 0; cpu < settings->cpus; cpu++)
        trace.files[cpu] = create(prefix, cpu ? "1" : "0");
    trace.now = settings->start;
    put_psb(0);

    for (size_t n = 0; step_count; n++) {
        size_t i = n % step_count;
        if (!i && n >= step_count * settings->repeats &&
            (uint64_t)ftell(trace.files[0]) >> 20 >= settings->mebibytes)
            break;

        if (!i) {
            put_flow(ppt_tip_pge, steps[0].address);
        } else if (settings->interrupt_period && i % settings->interrupt_period == 0) {
            put_flow(ppt_fup, steps[i].address);
            visit_kernel(steps[i].address);
        } else if (trace.since_psb >= settings->psb_period) {
            put_psb(steps[i].address);
        }

        /* Instructions differ in cost, so that time cannot be guessed from their number. */
        pass_time(1 + steps[i].address % 7);
        if (n < step_count)
            fprintf(truth, "%" PRIx64 " %s %u %" PRIu64 "\n", steps[i].address,
                    kind_names[steps[i].kind], trace.cpu, trace.now);
        put_step(&steps[i], i + 1 < step_count ? steps[i + 1].address : 0);
    }

    for (unsigned cpu = 0; cpu < settings->cpus; cpu++)
        fclose(trace.files[cpu]);
    fclose(truth);
    write_sideband(prefix);
}

static uint64_t setting(const char *text, const char *name, uint64_t otherwise)
{
    const char *found = strstr(text, name);

    return !found                       ? otherwise
           : found[strlen(name)] == '=' ? strtoull(found + strlen(name) + 1, NULL, 0)
                                        : 1;
}

int main(int count, char **arguments)
{
    check(count > 3, "usage: encoder PREFIX SETTINGS PROGRAM");
    step_through(arguments + 3);

    int index = 0;
    for (char *text; (text = strsep(&arguments[2], ",")); index++) {
        char prefix[2048];
        snprintf(prefix, sizeof(prefix), "%s%.0d", arguments[1], index);
        trace = (struct trace){.settings = {
                                   .has_cyc = setting(text, "cyc", 0),
                                   .has_mtc = setting(text, "mtc", 0),
                                   .has_no_tsc = setting(text, "notsc", 0),
                                   .has_no_compression = setting(text, "noretcomp", 0),
                                   .has_long_tnt = setting(text, "long", 0),
                                   .defers_tips = setting(text, "defer", 0),
                                   .psb_period = setting(text, "psb", 4096),
                                   .interrupt_period = setting(text, "interrupt", 0),
                                   .cpus = setting(text, "cpus", 1) > 1 ? 2 : 1,
                                   .repeats = setting(text, "repeat", 1),
                                   .mebibytes = setting(text, "fill", 0),
                                   .start = setting(text, "start", 3000000123),
                               }};
        write_trace(prefix);
    }
    return 0;
}
