#include "cli/console.h"

#include "os/time.h"
#include "views/render/trust.h"

#include <stdarg.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define PROGRESS_DELAY (500 * MILLISECOND)
#define PROGRESS_PERIOD (100 * MILLISECOND)

static FILE *diverted;
static uint64_t next_progress;
static int progress_width;

static struct output output_to(FILE *file)
{
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");

    return (struct output){
        .file = file,
        .has_colour = isatty(fileno(file)) && !(no_colour && *no_colour) &&
                      !(terminal && strcmp(terminal, "dumb") == 0),
    };
}

static struct output measured_output_to(FILE *file)
{
    struct output output = output_to(file);
    struct winsize size;

    if (ioctl(fileno(file), TIOCGWINSZ, &size) == 0)
        output.width = size.ws_col;
    return output;
}

struct output console_results(void)
{
    return measured_output_to(stdout);
}

struct output console_messages(void)
{
    return measured_output_to(diverted ? diverted : stderr);
}

static void print_message(enum ink ink, const char *lead, const char *text, const char *remedy)
{
    struct output output = output_to(diverted ? diverted : stderr);

    console_end_progress();
    fflush(stdout);
    output_put(&output, ink, lead);
    output_line(&output, INK_PLAIN, " %s", text);
    if (remedy && *remedy)
        output_line(&output, INK_PLAIN, "  %s", remedy);
    fflush(output.file);
}

int console_error(const struct error *error)
{
    print_message(INK_ALARM, "sonde:", error->cause, error->remedy);
    return EXIT_FAILURE;
}

void console_say(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = text_format_list(format, arguments);
    va_end(arguments);

    print_message(INK_PLAIN, "sonde:", text, NULL);
}

void console_warn(const char *remedy, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = text_format_list(format, arguments);
    va_end(arguments);

    print_message(INK_STRONG, "sonde: warning:", text, remedy);
}

void console_caveats(const struct catalog *catalog)
{
    caveat_list caveats = trust_caveats(catalog);

    vector_each(caveat, &caveats)
        print_message(INK_STRONG, "sonde: warning:", caveat->message.text, caveat->remedy);
    trust_free_caveats(&caveats);
}

void console_tracks(const struct track_choice *choice)
{
    bool is_plain = choice->shown_kinds == choice->all_kinds && !choice->adaptive.timed;
    AUTO_FREE char *text = is_plain ? NULL : trust_describe_tracks(choice);

    if (text)
        console_say("%s", text);
}

void console_progress(const char *activity, double fraction)
{
    uint64_t now = time_now();

    if (!next_progress)
        next_progress = isatty(STDERR_FILENO) ? now + PROGRESS_DELAY : UINT64_MAX;
    if (now < next_progress)
        return;

    next_progress = now + PROGRESS_PERIOD;
    progress_width = fprintf(stderr, "\r%s: %3.0f%%", activity, 100 * fraction);
    fflush(stderr);
}

void console_end_progress(void)
{
    if (progress_width) {
        fprintf(stderr, "\r%*s\r", progress_width, "");
        fflush(stderr);
    }
    progress_width = 0;
    next_progress = 0;
}

void console_divert(FILE *file)
{
    diverted = file;
}
