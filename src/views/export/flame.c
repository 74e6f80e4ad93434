#include "views/export/flame.h"

#include "base/escape.h"
#include "base/map.h"
#include "views/render/output.h"

#include <math.h>

/* In pixels. */
#define WIDTH 1200
#define MARGIN 10
#define ROW 17
#define TITLE_HEIGHT 34
#define CHARACTER 7.25
#define PADDING 3
#define NARROWEST 0.1

#define DEEPEST 512
#define FEWEST_CHARACTERS 3
#define NOTE_LINE 170

struct flame_box {
    size_t depth;
    uint64_t start;
    uint64_t value;
    uint32_t colour;
    char *name;
    char *tooltip;
};

static double pixels(const struct flame *flame, uint64_t value)
{
    return flame->total ? (WIDTH - 2 * MARGIN) * (double)value / (double)flame->total : 0;
}

static uint32_t colour_of(const struct flame_frame *frame)
{
    if (!frame->has_change) {
        uint32_t hash = (uint32_t)(map_key_of_text(0, frame->name) >> 16);
        if (frame->is_wait)
            return (0x80 + hash % 0x20) << 16 | (0xb0 + (hash >> 8) % 0x20) << 8 | 0xf0;
        return 0xf0U << 16 | (0x8c + hash % 0x50) << 8 | (0x48 + (hash >> 8) % 0x28);
    }

    double strength = fmin(fabs(frame->change), 1);
    uint32_t high = (uint32_t)(0xe4 + 0x1b * strength);
    uint32_t low = (uint32_t)(0xe4 - 0x80 * strength);
    return frame->change > 0 ? high << 16 | low << 8 | low : low << 16 | low << 8 | high;
}

static char *tooltip_of(const struct flame *flame, const struct flame_frame *frame)
{
    if (frame->tooltip)
        return text_format("%s (%s)", frame->name, frame->tooltip);
    return text_format("%s (%s, %s)", frame->name,
                       figure_with_unit((double)frame->value, flame->unit).text,
                       figure_share(frame->value, flame->total).text);
}

bool flame_add(struct flame *flame, const struct flame_frame *frame)
{
    if (frame->depth > flame->open_depth + 1)
        return false;

    vector_reach(&flame->cursors, frame->depth + 1);
    uint64_t start = flame->cursors.items[frame->depth];
    flame->cursors.items[frame->depth] += frame->value;
    flame->cursors.items[frame->depth + 1] = start;

    if (frame->depth > DEEPEST || pixels(flame, frame->value) < NARROWEST) {
        flame->open_depth = frame->depth - 1;
        flame->has_dropped |= frame->value != 0;
        return false;
    }

    flame->open_depth = frame->depth;
    flame->rows = MAX(flame->rows, frame->depth);
    vector_push(&flame->boxes,
                (struct flame_box){frame->depth, start, frame->value, colour_of(frame),
                                   text_copy(frame->name), tooltip_of(flame, frame)});
    return true;
}

void flame_note(struct flame *flame, const char *text)
{
    const char *blank;

    for (; strlen(text) > NOTE_LINE && (blank = memrchr(text, ' ', NOTE_LINE)); text = blank + 1)
        vector_push(&flame->notes, text_copy_bytes(text, (size_t)(blank - text)));
    vector_push(&flame->notes, text_copy(text));
}

static void put_label(FILE *file, const char *name, double x, size_t y, double width)
{
    double room = (width - 2 * PADDING) / CHARACTER;
    if (room < FEWEST_CHARACTERS)
        return;

    AUTO_FREE char *label = escape_text(name, ESCAPE_PLAIN);
    bool is_cut = escape_width(label) > (size_t)room;
    if (is_cut)
        escape_shorten(label, (size_t)room - 1);

    fprintf(file, "<text x=\"%.2f\" y=\"%zu\">", x + PADDING, y + ROW - 5);
    escape_put(file, label, ESCAPE_XML);
    fprintf(file, "%s</text>", is_cut ? "…" : "");
}

static void put_box(const struct flame *flame, const struct flame_box *box, size_t floor,
                    FILE *file)
{
    double x = MARGIN + pixels(flame, box->start);
    double width = pixels(flame, box->value);
    size_t y = floor - (box->depth + 1) * ROW;

    fputs("<g><title>", file);
    escape_put(file, box->tooltip, ESCAPE_XML);
    fprintf(file, "</title><rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" rx=\"2\" ", x, y,
            width, ROW - 1);
    fprintf(file, "fill=\"#%06x\"/>", box->colour);
    put_label(file, box->name, x, y, width);
    fputs("</g>\n", file);
}

static void put_heading(const struct flame *flame, size_t height, FILE *file)
{
    fprintf(file,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
            "viewBox=\"0 0 %d %zu\" font-family=\"monospace\" font-size=\"12\">\n"
            "<style>g:hover rect { stroke: #000 }</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
            "<text x=\"%d\" y=\"24\" font-family=\"sans-serif\" font-size=\"17\">",
            WIDTH, height, WIDTH, height, MARGIN);
    escape_put(file, flame->title, ESCAPE_XML);
    fputs("</text>\n", file);

    for (size_t i = 0; i < flame->notes.count; i++) {
        fprintf(file, "<text x=\"%d\" y=\"%zu\" font-family=\"sans-serif\" fill=\"#555\">", MARGIN,
                TITLE_HEIGHT + (i + 1) * ROW - 5);
        escape_put(file, flame->notes.items[i], ESCAPE_XML);
        fputs("</text>\n", file);
    }
}

void flame_finish(struct flame *flame, FILE *file)
{
    if (flame->has_dropped)
        flame_note(flame,
                   "Frames that are too narrow or too deep to see are part of their callers.");

    size_t floor = TITLE_HEIGHT + MARGIN + (flame->notes.count + flame->rows + 1) * ROW;
    struct flame_frame all = {.name = "all", .value = flame->total, .has_change = true};
    struct flame_box base = {0, 0, all.value, colour_of(&all), "all", tooltip_of(flame, &all)};

    put_heading(flame, floor + MARGIN, file);
    put_box(flame, &base, floor, file);
    free(base.tooltip);
    vector_each(box, &flame->boxes) {
        put_box(flame, box, floor, file);
        free(box->name);
        free(box->tooltip);
    }
    fputs("</svg>\n", file);

    vector_free(&flame->boxes);
    vector_free(&flame->cursors);
    text_list_free(&flame->notes);
}
