#include "capture/openocd/cycle_counter.h"

#include "capture/openocd/registers.h"
#include "decode/coresight/rates.h"
#include "os/time.h"

#include <math.h>

/* Cycles a nanosecond; no Cortex-M comes near it. */
#define FASTEST_CORE 5

#define SHORTEST_WINDOW (40 * MILLISECOND)
#define LONGEST_MEASUREMENT (4 * SECOND)
#define PRECISION 0.005
#define AGREEMENT 0.02
#define READINGS_A_TRY 3

#define BRANCH_TO_SELF 0xe7feU
#define SRAM_START 0x20000000U

bool cycle_counter_count(struct cortex_m *core, struct cycle_count *count, struct error *error)
{
    uint64_t before = time_now();
    uint32_t reading = 0;
    if (core->has_cycle_counter && !cortex_m_read(core, DWT_CYCCNT, &reading, error))
        return false;

    uint32_t elapsed = reading - count->last_reading;
    if (count->last_time && elapsed / FASTEST_CORE > time_now() - count->last_time)
        count->was_disturbed = true;
    else if (count->last_time)
        count->cycles += elapsed;
    count->last_reading = reading;
    count->last_time = before;
    return true;
}

bool cycle_counter_shift(struct cortex_m *core, struct cycle_count *count, uint32_t cycles,
                         struct error *error)
{
    count->last_reading += cycles;
    return cortex_m_write(core, DWT_CYCCNT, count->last_reading, error);
}

/* The counter had this value at some moment between two times. */
struct counter_reading {
    uint32_t value;
    uint64_t before;
    uint64_t after;
};

static bool read_promptly(struct cortex_m *core, struct counter_reading *best, struct error *error)
{
    *best = (struct counter_reading){.after = UINT64_MAX};
    for (unsigned i = 0; i < READINGS_A_TRY; i++) {
        struct counter_reading reading = {.before = time_now()};
        if (!cortex_m_read(core, DWT_CYCCNT, &reading.value, error))
            return false;

        reading.after = time_now();
        if (reading.after - reading.before < best->after - best->before)
            *best = reading;
    }
    return true;
}

static bool wait_for(struct cortex_m *core, uint64_t time, struct error *error)
{
    for (uint64_t limit = time_now() + time, now; (now = time_now()) < limit;) {
        if (!openocd_listen(&core->openocd, limit - now, error))
            return false;
    }
    return true;
}

/* Bounds on a rate. */
struct estimate {
    double low;
    double high;
};

static struct estimate estimate_rate(uint64_t cycles, const struct counter_reading *first,
                                     const struct counter_reading *last)
{
    return (struct estimate){(double)cycles * SECOND / (double)(last->after - first->before),
                             (double)cycles * SECOND / (double)(last->before - first->after)};
}

/* Adds windows until they are precise enough together, and starts again if one disagrees. */
bool cycle_counter_measure(struct cortex_m *core, uint64_t *hertz, struct error *error)
{
    uint64_t limit = time_now() + LONGEST_MEASUREMENT;
    struct counter_reading first;
    if (!read_promptly(core, &first, error))
        return false;

    struct counter_reading last = first;
    struct estimate whole = {0};
    uint64_t cycles = 0;
    for (unsigned windows = 0; time_now() < limit;) {
        struct counter_reading next;
        if (!wait_for(core, SHORTEST_WINDOW, error) || !read_promptly(core, &next, error))
            return false;

        struct estimate window = estimate_rate(next.value - last.value, &last, &next);
        if (windows && (window.low > whole.high * (1 + PRECISION) ||
                        window.high < whole.low * (1 - PRECISION))) {
            first = next;
            cycles = windows = 0;
        } else {
            cycles += next.value - last.value;
            whole = estimate_rate(cycles, &first, &next);
            windows++;
        }
        last = next;

        if (windows >= 2 && whole.low >= 1000 &&
            whole.high - whole.low < 2 * PRECISION * whole.low) {
            *hertz = rates_roundest(whole.low, whole.high);
            return true;
        }
    }

    error_set(error, ERROR_TARGET, "cannot measure the core's clock: its cycle counter %s",
              whole.high < 1000 ? "stands still" : "keeps no steady pace");
    return error_advise(error, "give the clock with --cpu-hz; on many chips the counter stops "
                               "while the core sleeps, and --start-at or --phase avoids that");
}

bool cycle_counter_agrees(uint64_t a, uint64_t b)
{
    return fabs((double)a - (double)b) <= AGREEMENT * (double)b;
}

/* Nearly all firmware has an endless loop, if only in its default handler. */
static uint32_t find_spin(const struct image *image)
{
    for (size_t i = 0; image && i < image->mapped_code.count; i++) {
        const struct symbol *segment = &image->mapped_code.items[i];
        struct bytes code = image_code_at(image, segment->address);

        for (uint64_t at = 0; at < segment->size && bytes_left(&code) >= 2; at += 2) {
            if (bytes_fixed(&code, 2) == BRANCH_TO_SELF && segment->address + at < SRAM_START)
                return (uint32_t)(segment->address + at);
        }
    }
    return 0;
}

static bool spin_and_measure(struct cortex_m *core, uint32_t spin, uint64_t *hertz,
                             struct error *error)
{
    uint32_t pc;
    uint32_t primask;
    if (!cortex_m_get(core, "pc", &pc, error) || !cortex_m_get(core, "primask", &primask, error))
        return false;

    struct error later;
    bool ok = cortex_m_set(core, "primask", 1, error) && cortex_m_set(core, "pc", spin, error) &&
              cortex_m_resume(core, error) && cycle_counter_measure(core, hertz, error);
    struct error *next = ok ? error : &later;
    return cortex_m_halt(core, next) && cortex_m_set(core, "pc", pc, next) &&
           cortex_m_set(core, "primask", primask, next) && ok;
}

bool cycle_counter_measure_in_place(struct cortex_m *core, const struct image *image,
                                    uint64_t *hertz, struct error *error)
{
    uint32_t spin = find_spin(image);
    if (spin)
        return spin_and_measure(core, spin, hertz, error);

    uint32_t borrowed;
    if (!cortex_m_read(core, SRAM_START, &borrowed, error))
        return false;

    struct error later;
    bool ok = cortex_m_write(core, SRAM_START, BRANCH_TO_SELF, error) &&
              spin_and_measure(core, SRAM_START, hertz, error);
    return cortex_m_write(core, SRAM_START, borrowed, ok ? error : &later) && ok;
}
