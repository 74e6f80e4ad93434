#include "analysis/annotate/skid.h"

#include "symbols/kernel.h"
#include "symbols/names.h"
#include "symbols/unmasking.h"

/* Fewer could be on such an address by chance. */
#define FEWEST_CONFIRMED 3
#define FEWEST_PROBABLE 5

/* A wider bin says too little about which instruction was sampled. */
#define WIDEST_SPAN 16
#define LONGEST_FUNCTION (1U << 20)

static const char *const known_names[] = {
    /* Mach and the BSDs */
    "spl",
    "spl0",
    "splx",
    "splon",
    "splsoftclock",
    "spllower",
    "Xspllower",
    "spinlock_exit",
    "intr_restore",
    "ml_set_interrupts_enabled",
    /* Linux */
    "*_unlock_irq",
    "*_unlock_irqrestore",
    "*local_irq_enable",
    "*local_irq_restore",
    "native_irq_enable",
    "native_restore_fl",
    "finish_task_switch",
    "finish_lock_switch",
    "handle_softirqs",
    "__do_softirq",
    "do_user_addr_fault",
    "syscall_enter_from_user_mode",
    /* FreeRTOS */
    "vPortExitCritical",
};

static bool has_known_name(const struct function *function)
{
    for (size_t i = 0; function->name && i < COUNT_OF(known_names); i++) {
        if (name_matches(known_names[i], function->name))
            return true;
    }
    return false;
}

/* Only code that the user named is read: kernels and firmware always are, and programs need not be.
 */
static const struct image *given_image(const struct skid *skid, const struct function *function)
{
    if (function->module == NO_MODULE)
        return NULL;
    return image_cache_find_given(skid->images, &skid->catalog->modules.items[function->module]);
}

static bool is_candidate(struct hot_spots *spots, uint32_t id)
{
    const struct skid *skid = CONTAINER_OF(spots, struct skid, spots);
    const struct function *function = &skid->catalog->functions.items[id];

    return function->name && (given_image(skid, function) || has_known_name(function));
}

void skid_start(struct skid *skid, const struct catalog *catalog, struct image_cache *images)
{
    *skid = (struct skid){.catalog = catalog, .images = images};
    hot_spots_start(&skid->spots);
    skid->spots.is_wanted = is_candidate;
}

/* A kernel that was moved at boot was recorded with the addresses of that boot. */
static id_list find_unmasking(const struct skid *skid, const struct function *function,
                              size_t reach)
{
    const struct image *image = given_image(skid, function);
    const char *module = image ? skid->catalog->modules.items[function->module].path : NULL;
    uint64_t address = function->address;
    uint64_t unused;
    id_list offsets = {0};

    if (module && strcmp(module, KERNEL_MODULE_PATH) == 0) {
        const struct symbol *symbol = symbol_table_find(&image->symbols, address);
        if ((!symbol || strcmp(symbol->name, function->name) != 0) &&
            !image_address_of(image, function->name, &address))
            image = NULL;
    }
    if (image)
        unmasking_find(image->machine, image_bytes_at(image, address, &unused),
                       MIN(reach, LONGEST_FUNCTION), &offsets);
    return offsets;
}

static bool is_located(const struct hot_spot *spot)
{
    return spot->offset != NO_OFFSET && spot->span <= WIDEST_SPAN;
}

static void add_spot(struct skid_finding *finding, const struct hot_spot *spot)
{
    finding->samples += spot->samples;
    vector_push(&finding->spots, *spot);
}

static bool confirm(const struct skid *skid, const struct hot_spot *first,
                    const struct hot_spot *end, struct skid_finding *finding)
{
    size_t reach = 0;
    for (const struct hot_spot *spot = first; spot < end; spot++)
        reach = is_located(spot) ? spot->offset + spot->span : reach;

    AUTO_FREE id_list offsets =
        find_unmasking(skid, &skid->catalog->functions.items[first->function], reach);
    for (const struct hot_spot *spot = first; spot < end; spot++) {
        bool is_late = false;
        vector_each(offset, &offsets)
            is_late = is_late || *offset - spot->offset < spot->span;
        if (is_late && is_located(spot))
            add_spot(finding, spot);
    }
    return finding->samples >= FEWEST_CONFIRMED;
}

/* Two thirds of its samples on one address. */
static bool suspect(const struct skid *skid, const struct hot_spot *first,
                    const struct hot_spot *end, struct skid_finding *finding)
{
    uint64_t all = 0;
    uint64_t run = 0;
    uint64_t most = 0;
    uint32_t hottest = NO_OFFSET;

    for (const struct hot_spot *spot = first; spot < end; spot++) {
        all += spot->samples;
        run = spot->samples + (spot > first && spot[-1].offset == spot->offset ? run : 0);
        if (run > most && is_located(spot)) {
            most = run;
            hottest = spot->offset;
        }
    }
    if (most < FEWEST_PROBABLE || 3 * most < 2 * all ||
        !has_known_name(&skid->catalog->functions.items[first->function]))
        return false;

    *finding = (struct skid_finding){first->function, SKID_PROBABLE};
    for (const struct hot_spot *spot = first; spot < end; spot++) {
        if (spot->offset == hottest)
            add_spot(finding, spot);
    }
    return true;
}

static void judge(struct skid *skid, const struct hot_spot *first, const struct hot_spot *end)
{
    struct skid_finding finding = {first->function, SKID_CONFIRMED};

    if (!confirm(skid, first, end, &finding)) {
        vector_free(&finding.spots);
        if (!suspect(skid, first, end, &finding))
            return;
    }
    vector_each(spot, &finding.spots)
        finding.amount += hot_spot_amount(spot, skid->catalog);
    vector_push(&skid->findings, finding);
    skid->amount += finding.amount;
    skid->has_guesses = skid->has_guesses || finding.verdict == SKID_PROBABLE;
}

static int compare_findings(const void *left, const void *right)
{
    const struct skid_finding *a = left;
    const struct skid_finding *b = right;

    return a->amount != b->amount ? COMPARE(b->amount, a->amount)
                                  : COMPARE(a->function, b->function);
}

void skid_finish(struct skid *skid)
{
    hot_spots_finish(&skid->spots);

    const struct hot_spot *first = skid->spots.spots.items;
    vector_each(spot, &skid->spots.spots) {
        if (spot == vector_last(&skid->spots.spots) || spot[1].function != spot->function) {
            judge(skid, first, spot + 1);
            first = spot + 1;
        }
    }
    vector_sort(&skid->findings, compare_findings);
}

const struct skid_finding *skid_of(const struct skid *skid, uint32_t function)
{
    vector_each(finding, &skid->findings) {
        if (finding->function == function)
            return finding;
    }
    return NULL;
}

static bool is_in_group(const struct catalog *catalog, uint32_t track, enum grouping grouping,
                        uint32_t thread)
{
    if (grouping == GROUP_PROCESS)
        return catalog_thread_of(catalog, track)->pid == catalog->threads.items[thread].pid;
    return grouping == GROUP_NOTHING || catalog->tracks.items[track].thread == thread;
}

static int compare_owners(const void *left, const void *right)
{
    const struct skid_owner *a = left;
    const struct skid_owner *b = right;

    return a->amount != b->amount ? COMPARE(b->amount, a->amount)
                                  : COMPARE(a->function, b->function);
}

struct skid_shares skid_share_out(const struct skid *skid, const struct skid_finding *finding,
                                  enum grouping grouping, uint32_t thread)
{
    struct skid_shares shares = {0};
    AUTO_FREE struct map indexes = {0};

    vector_each(spot, &finding->spots) {
        if (!is_in_group(skid->catalog, spot->track, grouping, thread))
            continue;

        shares.samples += spot->samples;
        if (spot->caller == HOT_SPOT_NO_CALLER ||
            catalog_type_of(skid->catalog, spot->track)->capabilities & HAS_ESTIMATES)
            continue;

        size_t index =
            map_index(&indexes, spot->caller, &shares.owners, (struct skid_owner){spot->caller});
        struct skid_owner *owner = vector_reach(&shares.owners, index);
        owner->samples += spot->samples;
        owner->amount += hot_spot_amount(spot, skid->catalog);
    }
    vector_sort(&shares.owners, compare_owners);
    return shares;
}

const char *skid_verdict_name(enum skid_verdict verdict)
{
    return verdict == SKID_CONFIRMED ? "confirmed" : "probable";
}

void skid_free(struct skid *skid)
{
    vector_each(finding, &skid->findings)
        vector_free(&finding->spots);
    vector_free(&skid->findings);
    hot_spots_free(&skid->spots);
}
