/* The input is what a traced program left in its region. */
#include "capture/calls/drain.h"
#include "fuzz.h"

#define REGION_SIZE 4096

static void drain_all(struct region *region, struct catalog *catalog, struct image_cache *images,
                      struct bytes input)
{
    static const struct exclusions none;
    struct host_clock clock;
    struct soft_clock soft_clock;
    struct referee referee;
    struct error error;
    struct symbolizer *symbolizer = symbolizer_create(catalog, images);
    struct drain drain = {
        .context.processes = {catalog, images, symbolizer, &none, &drain.observer.interface}};

    host_clock_start(&clock, false);
    soft_clock_prepare(&soft_clock, &clock, &region->header->counter, 1, NULL, false);
    observer_start(&drain.observer, &clock, &soft_clock, NULL, NULL);
    processes_start(&drain.context.processes);
    drain.observer.interface.pid_namespace = 0; /* so that no id in the input is taken for real */
    drain_start(&drain, region, SONDE_WHEN_FULL_WAIT, 1);
    referee_start(&referee, catalog, images);

    /* Any more of the input is what the program wrote next. */
    while (bytes_left(&input)) {
        size_t size = MIN(bytes_left(&input), REGION_SIZE);
        memcpy(region->header, bytes_take(&input, size), size);
        drain_step(&drain, &referee.sink, DRAIN_FULL_BLOCKS, &error);
        drain_step(&drain, &referee.sink, DRAIN_TO_NOW, &error);
        drain_acknowledge_snapshot(&drain);
    }
    drain_step(&drain, &referee.sink, DRAIN_LAST, &error);

    referee_finish(&referee);
    drain_free(&drain);
    soft_clock_free(&soft_clock);
    symbolizer_free(symbolizer);
}

void fuzz_region(struct bytes input)
{
    struct region region = {.header = memory_zeroed(1, REGION_SIZE), .size = REGION_SIZE};
    struct catalog *catalog = catalog_create();
    catalog_add_type(catalog, track_type_timed(TRACK_CALLS, "calls", UNIT_NANOSECONDS,
                                               HAS_CALL_COUNTS | HAS_STACKS));
    struct image_cache images;

    sonde_geometry_of(REGION_SIZE, &region.geometry);
    region.open_blocks = region.geometry.blocks.count;
    fuzz_load_images(&images);
    drain_all(&region, catalog, &images, input);

    image_cache_free(&images);
    catalog_free(catalog);
    free(region.header);
}
