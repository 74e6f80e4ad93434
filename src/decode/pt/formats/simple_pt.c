#include "decode/pt/formats/simple_pt.h"

#include "base/units.h"
#include "os/files.h"
#include "os/text_file.h"

#include <ctype.h>
#include <glob.h>
#include <unistd.h>

/* With no length, a mapping is taken to go on for this long. */
#define UNLIMITED (UINT64_C(1) << 30)

struct mapping_line {
    uint64_t time; /* nanoseconds, by the kernel's trace clock */
    uint32_t pid;
    uint64_t cr3;
    struct mapping mapping;
    const char *path;
    bool was_running; /* before the trace began */
};

static bool take_number(const char **text, int base, uint64_t *number)
{
    char *end;

    *text += strspn(*text, " \t");
    if (!isxdigit((unsigned char)**text))
        return false;
    *number = strtoull(*text, &end, base);
    *text = end;
    return !*end || strchr(" \t.", *end);
}

/* TIME PID CR3 ADDRESS OFFSET [LENGTH] PATH. The time tells which of two programs wrote it. */
static bool parse_mapping(const char *text, struct mapping_line *line)
{
    uint64_t seconds, fraction, pid;
    uint64_t length = 0;
    if (!take_number(&text, 10, &seconds) || *text++ != '.' || !take_number(&text, 10, &fraction))
        return false;

    *line = (struct mapping_line){.time = seconds * SECOND + fraction * MICROSECOND,
                                  .was_running = !seconds && !fraction};
    if (!take_number(&text, 10, &pid) || !take_number(&text, 16, &line->cr3) ||
        !take_number(&text, 16, &line->mapping.start) ||
        !take_number(&text, line->was_running ? 16 : 10, &line->mapping.offset))
        return false;

    const char *rest = text;
    if (take_number(&rest, line->was_running ? 10 : 16, &length) && *rest && *rest != '.')
        text = rest;
    else
        length = 0;
    line->pid = (uint32_t)pid;
    line->mapping.end = line->mapping.start + (length ? length : UNLIMITED);
    line->path = text + strspn(text, " \t");
    return *line->path;
}

/* Reads the numbers that follow a label, if the line starts with it. */
static bool take_labelled(const char *line, const char *label, uint64_t *first, uint64_t *second)
{
    line = text_after(line, label);
    return line && take_number(&line, 10, first) && (!second || take_number(&line, 10, second));
}

static void take_meta(struct pt_timing *timing, const char *line)
{
    uint64_t frequency;

    take_labelled(line, "meta nom_freq", &timing->nominal_ratio, NULL);
    take_labelled(line, "meta tsc_ratio", &timing->crystal_ticks, &timing->tsc_ticks);
    if (take_labelled(line, "meta mtc_freq", &frequency, NULL) && frequency)
        timing->mtc_period = frequency - 1;
}

/* simple-pt writes a space in a path as an underscore. Returns the path that exists, or null. */
static char *find_with_spaces(const char *root, const char *path)
{
    AUTO_FREE char *whole = text_format("%s%s", root, path);
    if (access(whole, F_OK) == 0)
        return text_copy(path);

    AUTO_FREE char *pattern = text_copy(root);
    for (const char *next = path; *next; next++)
        text_append(&pattern, strchr("*?[\\", *next) ? "\\" : "",
                    *next == '_' ? "[_ ]" : (char[]){*next, 0});

    glob_t found;
    char *match = glob(pattern, 0, NULL, &found) == 0 && strlen(found.gl_pathv[0]) > strlen(root)
                      ? text_copy(found.gl_pathv[0] + strlen(root))
                      : NULL;
    globfree(&found);
    return match;
}

static bool is_same_but_for_spaces(const char *written, const char *real)
{
    while (*real && (*written == *real || (*written == '_' && *real == ' '))) {
        written++;
        real++;
    }
    return !*written && !*real;
}

static char *restore_path(const struct image_cache *images, const char *path)
{
    /* Of SYMBOLS:CODE, the code is what must be had. */
    const char *code = strstr(path, ":/");
    path = code && access(path, F_OK) != 0 ? code + 1 : path;
    if (!strchr(path, '_'))
        return text_copy(path);

    vector_each(assignment, &images->assignments) {
        if (is_same_but_for_spaces(path, assignment->module.path))
            return text_copy(assignment->module.path);
    }
    vector_each(image, &images->given) {
        const char *name = path_base((*image)->path);
        if (is_same_but_for_spaces(path_base(path), name))
            return text_format("%.*s%s", (int)(path_base(path) - path), path, name);
    }

    char *found = images->search.sysroot ? find_with_spaces(images->search.sysroot, path) : NULL;
    found = found ? found : find_with_spaces("", path);
    return found ? found : text_copy(path);
}

/* Nothing in a capture relates the two clocks, so they are taken to have started together. */
static void add_mapping(struct pt_trace *trace, const struct mapping_line *line)
{
    struct pt_machine *machine = &trace->machine;
    struct pt_timing timing = trace->timing;
    AUTO_FREE char *path = restore_path(machine->images, line->path);

    pt_timing_complete(&timing);
    if (pt_machine_map(machine, line->pid, path, line->mapping,
                       pt_timing_ticks_at(&timing, line->time)))
        diagnostics_warn(diagnostics_of(trace->catalog), "pt-code-replaced",
                         "code was replaced at one address, and simple-pt's clock tells only "
                         "roughly when, so some of the trace may be decoded with the wrong file");
    map_put(&machine->page_tables, pt_page_table_key(line->cr3),
            1 + (uint64_t)pt_machine_thread(machine, line->pid, line->pid));
}

void pt_simple_take_sideband(struct pt_trace *trace, char *text)
{
    AUTO_FREE VECTOR(struct mapping_line) lines = {0};
    struct mapping_line parsed;
    size_t number = 1;

    for (char *line; (line = text_next_line(&text)); number++) {
        if (text_after(line, "meta "))
            take_meta(&trace->timing, line);
        else if (parse_mapping(line, &parsed))
            vector_push(&lines, parsed);
        else if (*line && diagnostics_of(trace->catalog)->warnings.count < 3)
            diagnostics_warn(diagnostics_of(trace->catalog), "pt-sideband-line",
                             "line {line:plain} of the sideband file is not a mapping", number);
    }

    /* Those of processes that were running already are listed last, but came first. */
    for (int was_running = 1; was_running >= 0; was_running--) {
        vector_each(line, &lines) {
            if (line->was_running == was_running)
                add_mapping(trace, line);
        }
    }
}

void pt_simple_take_cpuid(struct pt_timing *timing, char *text)
{
    for (char *line; (line = text_next_line(&text));) {
        take_labelled(line, "TSC ratio:", &timing->crystal_ticks, &timing->tsc_ticks);
        take_labelled(line, "Max non Turbo Ratio:", &timing->nominal_ratio, NULL);
    }
}

bool pt_simple_is_sideband(const char *line)
{
    struct mapping_line unused;

    return text_after(line, "meta ") || (parse_mapping(line, &unused) && *unused.path == '/');
}
