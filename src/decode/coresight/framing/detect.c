#include "decode/coresight/framing/detect.h"

#include "decode/coresight/itm/packet.h"

/* Windows are judged one by one, so that damage, or noise while a chip starts, spoils only some. */
#define WINDOW_SIZE 384
#define MOST_WINDOWS 160
#define MOST_SOURCES_A_WINDOW 4

/* In noise, every third packet is a fault. */
#define PACKETS_A_FAULT 12

bool framing_is_itm(struct bytes bytes)
{
    struct itm_survey survey = itm_survey(bytes);
    return survey.packets && survey.faults * PACKETS_A_FAULT <= survey.packets;
}

/* The first bytes may be the end of a packet, which counts for much in a short capture. */
static bool is_bare(struct bytes window)
{
    for (size_t skipped = 0; skipped < ITM_SAMPLE_SIZE && bytes_left(&window); skipped++) {
        if (framing_is_itm(window))
            return !skipped || bytes_left(&window) >= 2 * ITM_SAMPLE_SIZE;
        window.next++;
    }
    return false;
}

static bool find_frames(struct bytes window, size_t *offset, struct tpiu_fit *best)
{
    static const struct tpiu_ids none;
    bool has_found = false;

    for (size_t shift = 0; shift < TPIU_FRAME_SIZE && shift < bytes_left(&window); shift++) {
        struct bytes shifted = bytes_over(window.next + shift, bytes_left(&window) - shift);
        struct tpiu_fit fit = tpiu_try(shifted, TPIU_NO_ID, &none);
        if (fit.faults || !fit.strangers || fit.strangers > MOST_SOURCES_A_WINDOW)
            continue;

        if (!has_found || fit.merit > best->merit) {
            *best = fit;
            *offset = shift;
            has_found = true;
        }
    }
    return has_found;
}

static bool share_a_source(const struct tpiu_ids *a, const struct tpiu_ids *b)
{
    for (size_t id = 0; id < TPIU_IDS; id++) {
        if (a->has[id] && b->has[id])
            return true;
    }
    return false;
}

/*
 * Frames that are out of line make up sources. If both halves of a window are in line, this keeps
 * the sources that both have.
 */
static bool find_steady_sources(struct bytes window, size_t offset, struct tpiu_ids *sources)
{
    size_t half = bytes_left(&window) / 2 / TPIU_FRAME_SIZE * TPIU_FRAME_SIZE;
    struct tpiu_fit fits[2];
    size_t offsets[2];

    if (!find_frames(bytes_over(window.next, half), &offsets[0], &fits[0]) ||
        !find_frames(bytes_over(window.next + half, half), &offsets[1], &fits[1]) ||
        offsets[0] != offset || offsets[1] != offset ||
        !share_a_source(&fits[0].sources, &fits[1].sources))
        return false;

    for (size_t id = 0; id < TPIU_IDS; id++)
        sources->has[id] = fits[0].sources.has[id] && fits[1].sources.has[id];
    return true;
}

struct framing framing_detect(struct bytes start)
{
    struct framing framing = {0};
    size_t windows = 0;
    size_t bare = 0;
    size_t framed = 0;
    size_t agreeing = 0;
    bool has_steady = false;

    for (; bytes_left(&start) && windows < MOST_WINDOWS; windows++) {
        size_t size = bytes_left(&start) < 2 * WINDOW_SIZE ? bytes_left(&start) : WINDOW_SIZE;
        struct bytes window = bytes_over(bytes_take(&start, size), size);
        struct tpiu_fit fit;
        size_t offset;

        if (is_bare(window)) {
            bare++;
        } else if (find_frames(window, &offset, &fit)) {
            if (!framed++)
                framing = (struct framing){.offset = offset, .sources = fit.sources};
            has_steady = has_steady || find_steady_sources(window, offset, &framing.sources);
            agreeing += has_steady && share_a_source(&fit.sources, &framing.sources);
        }
    }

    framing.is_framed = framed > bare;

    /* Any file that is mostly zeros reads as frames, but its sources come and go. */
    size_t convincing = framing.is_framed ? (windows == 1 ? framed : agreeing) : bare;
    framing.is_recognised = windows && 3 * convincing >= windows;
    return framing;
}
