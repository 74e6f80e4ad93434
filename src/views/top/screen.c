#include "views/top/screen.h"

#include "analysis/tree/distortion.h"
#include "analysis/tree/report.h"
#include "base/escape.h"
#include "views/render/short_names.h"
#include "views/render/table.h"
#include "views/render/trust.h"

#include <curses.h>
#include <locale.h>
#include <signal.h>

#define KEYS_HELP "sort: s self  r recent  t total  c calls  n name    p pause  w save  q quit"
#define ROW_FORMAT "%10s %7s %7s %10s %14s%s  %s"
#define RESULT_FORMAT " %10.26s %8.11s"
#define FIRST_ROW 3

struct screen_entry {
    struct row row;
    uint64_t recent; /* its self since the update before */
    char *name;      /* escaped */
    struct figure calls;
    struct figure errors; /* these two are "-" unless it has results */
    struct figure p99;
};

struct screen {
    SCREEN *terminal;
    char *title;
    int sort_key;
    bool is_paused;
    char *message;
    char *tracks; /* or null */

    /* As of the last update. */
    VECTOR(struct screen_entry) entries;
    VECTOR(uint64_t) selves; /* by function */
    uint64_t total;
    uint64_t recent_total;
    uint64_t elapsed;
    enum unit unit;
    bool has_results;
    char *caveat;
};

/* With ncurses's own flags, resizing the window would fail whichever system call was waiting. */
static void restart_calls_after_resizing(void)
{
    struct sigaction action;

    sigaction(SIGWINCH, NULL, &action);
    action.sa_flags |= SA_RESTART;
    sigaction(SIGWINCH, &action, NULL);
}

struct screen *screen_open(FILE *input, FILE *output, const char *title, struct error *error)
{
    setlocale(LC_CTYPE, "");
    SCREEN *terminal = newterm(NULL, output, input);
    if (!terminal || !tigetstr("cup")) {
        if (terminal)
            endwin();
        error_set(error, ERROR_UNSUPPORTED, "this terminal cannot show a live table");
        error_advise(error, "set TERM to its type, such as xterm");
        return NULL;
    }

    restart_calls_after_resizing();
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    curs_set(0);

    struct screen *screen = memory_new(struct screen);
    *screen = (struct screen){.terminal = terminal, .title = text_copy(title), .sort_key = 's'};
    return screen;
}

void screen_name_tracks(struct screen *screen, const struct track_choice *choice)
{
    text_replace(&screen->tracks, trust_describe_tracks(choice));
}

static uint64_t figure_for(const struct screen_entry *entry, int key)
{
    switch (key) {
    case 's':
        return entry->row.self;
    case 'r':
        return entry->recent;
    case 't':
        return entry->row.total;
    case 'c':
        return entry->row.calls;
    default:
        return 0;
    }
}

static int compare_entries(const void *left, const void *right, void *key)
{
    const struct screen_entry *a = left;
    const struct screen_entry *b = right;
    int order = COMPARE(figure_for(b, *(int *)key), figure_for(a, *(int *)key));

    return order ? order : strcmp(a->name, b->name);
}

/* Takes over the text. */
static void draw_line(int line, attr_t attributes, char *text)
{
    AUTO_FREE char *safe = escape_text(text, ESCAPE_PLAIN);

    escape_shorten(safe, (size_t)MAX(COLS - 1, 0));
    attrset(attributes);
    mvaddstr(line, 0, safe);
    free(text);
}

/* The columns that only calls with results have. */
static struct figure latency_columns(const struct screen *screen, const char *errors,
                                     const char *p99)
{
    struct figure columns = {""};

    if (screen->has_results)
        snprintf(columns.text, sizeof(columns.text), RESULT_FORMAT, errors, p99);
    return columns;
}

static char *describe_entry(const struct screen *screen, const struct screen_entry *entry,
                            struct short_names *names)
{
    const char *note = entry->row.is_counted ? "  counted only" : "";
    AUTO_FREE char *figures =
        text_format(ROW_FORMAT, figure_amount((double)entry->row.self, screen->unit).text,
                    figure_share(entry->row.self, screen->total).text,
                    figure_share(entry->recent, screen->recent_total).text,
                    figure_amount((double)entry->row.total, screen->unit).text, entry->calls.text,
                    latency_columns(screen, entry->errors.text, entry->p99.text).text, "");

    struct output line = {.width = (size_t)MAX(COLS - 1, 0)};
    AUTO_FREE char *name =
        short_names_fit(names, entry->name, output_room(&line, strlen(figures) + strlen(note)));
    return text_format("%s%s%s", figures, name, note);
}

static void draw(struct screen *screen)
{
    int key = screen->sort_key;

    if (screen->entries.count)
        qsort_r(screen->entries.items, screen->entries.count, sizeof(struct screen_entry),
                compare_entries, &key);

    erase();
    draw_line(0, A_BOLD,
              text_format("%s%s, %s: %s in %s function%s%s%s", screen->is_paused ? "[paused] " : "",
                          screen->title, units_time((double)screen->elapsed).text,
                          figure_with_unit((double)screen->total, screen->unit).text,
                          units_count(screen->entries.count).text,
                          units_plural(screen->entries.count), screen->tracks ? ". " : "",
                          screen->tracks ? screen->tracks : ""));
    if (screen->caveat)
        draw_line(1, A_NORMAL, text_format("warning: %s", screen->caveat));
    draw_line(2, A_REVERSE,
              text_format(ROW_FORMAT "%*s", key == 's' ? "*self" : "self", "share",
                          key == 'r' ? "*recent" : "recent", key == 't' ? "*total" : "total",
                          key == 'c' ? "*calls" : "calls",
                          latency_columns(screen, "errors", "p99").text,
                          key == 'n' ? "*function" : "function", COLS, ""));

    struct short_names names = {0};
    int shown = (int)MIN(screen->entries.count, (size_t)MAX(LINES - 1 - FIRST_ROW, 0));
    for (int i = 0; i < shown; i++)
        short_names_add(&names, screen->entries.items[i].name);
    for (int i = 0; i < shown; i++)
        draw_line(FIRST_ROW + i, A_NORMAL,
                  describe_entry(screen, &screen->entries.items[i], &names));
    short_names_free(&names);

    draw_line(LINES - 1, screen->message ? A_BOLD : A_DIM,
              text_copy(screen->message ? screen->message : KEYS_HELP));
    refresh();
}

static void forget_entries(struct screen *screen)
{
    vector_each(entry, &screen->entries)
        free(entry->name);
    screen->entries.count = 0;
}

static void take_rows(struct screen *screen, const struct report_part *whole)
{
    struct result result = report_query(whole);

    forget_entries(screen);
    screen->recent_total = 0;
    for (size_t i = 0; i < whole->rows.count; i++) {
        const struct row *row = &whole->rows.items[i];
        uint64_t *before = vector_reach(&screen->selves, row->function);
        struct spare_name spare;
        struct screen_entry entry = {
            .row = *row,
            .recent = row->self - MIN(row->self, *before),
            .name = escape_text(catalog_function_name(result.catalog, row->function, &spare),
                                ESCAPE_PLAIN),
            .calls = table_figure(result_find(&result, i, "calls")),
            .errors = table_figure(result_find(&result, i, "errors")),
            .p99 = table_figure(result_find(&result, i, "p99")),
        };

        vector_push(&screen->entries, entry);
        screen->recent_total += entry.recent;
        *before = row->self;
    }
    result_free(&result);
}

void screen_update(struct screen *screen, const struct forest *forest,
                   struct supplements *supplements, uint64_t elapsed)
{
    if (!screen->is_paused) {
        struct profile profile;
        struct report report = {0};

        forest_profile(forest, &profile);
        distortion_check(&profile);
        latencies_add_up(&supplements->latencies, GROUP_NOTHING);
        report_fill(&report, &profile, supplements);
        take_rows(screen, &report.whole);
        report_free(&report);
        screen->total = profile.total;
        screen->elapsed = elapsed;
        screen->unit = profile.type->unit;
        screen->has_results = profile.type->capabilities & HAS_RESULTS;

        caveat_list caveats = trust_caveats(profile.catalog);
        text_replace(&screen->caveat,
                     caveats.count ? text_copy(caveats.items[0].message.text) : NULL);
        trust_free_caveats(&caveats);
        profile_free(&profile);
    }

    /* Asking for a key is how a change of the terminal's size comes to light. */
    int key = getch();
    if (key != ERR && key != KEY_RESIZE)
        ungetch(key);
    draw(screen);
}

enum screen_request screen_read_keys(struct screen *screen)
{
    for (int key; (key = getch()) != ERR;) {
        text_replace(&screen->message, NULL);
        if (key == 'q')
            return SCREEN_QUIT;
        if (key == 'w')
            return SCREEN_SAVE;

        if (key == 'p' || key == ' ')
            screen->is_paused = !screen->is_paused;
        else if (key > 0 && key <= 'z' && strchr("srtcn", key))
            screen->sort_key = key;
        draw(screen);
    }
    return SCREEN_GO_ON;
}

void screen_say(struct screen *screen, const char *text)
{
    text_replace(&screen->message, text_copy(text));
    draw(screen);
}

void screen_close(struct screen *screen)
{
    endwin();
    delscreen(screen->terminal);
    forget_entries(screen);
    vector_free(&screen->entries);
    vector_free(&screen->selves);
    free(screen->tracks);
    free(screen->caveat);
    free(screen->message);
    free(screen->title);
    free(screen);
}
