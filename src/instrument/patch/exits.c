#include "instrument/patch/exits.h"

#include "instrument/patch/sites.h"

/* A breakpoint at a conditional branch cannot tell whether it will be taken. */
static bool take_sites(const patch_site_list *sites, id_list *exits)
{
    vector_each(site, sites) {
        if (site->flags & SITE_LOOP ||
            (site->flags & SITE_EXIT && site->operation.flow == GOES_EITHER_WAY))
            return false;
        if (site->flags & SITE_EXIT)
            vector_push(exits, site->operation.address);
    }
    return true;
}

/* Decodes only what control can reach, so data does not mislead it. Running on is an exit too. */
static bool follow_flow(const struct code_map *map, uint32_t start, uint32_t end, id_list *exits)
{
    AUTO_FREE id_list pending = {0};
    AUTO_FREE struct map seen = {0};

    vector_push(&pending, start);
    while (pending.count) {
        uint32_t address = pending.items[--pending.count];
        struct operation operation;
        if (map_get(&seen, address))
            continue;

        map_put(&seen, address, true);
        if (!map->machine->decode(image_code_at(map->image, address), address, &operation))
            return false;

        bool is_jump = operation.flow == GOES_TO_TARGET || operation.flow == GOES_EITHER_WAY;
        bool jumps_out = is_jump && (operation.target < start || operation.target >= end);
        bool runs_out = operation_falls_through(&operation) && address + operation.size >= end;
        if (operation.flow == GOES_INDIRECTLY || (is_jump && operation.target == start) ||
            (operation.flow == GOES_EITHER_WAY && (jumps_out || runs_out)))
            return false;

        if (operation.flow == GOES_BACK || jumps_out || (runs_out && operation.flow == GOES_ON))
            vector_push(exits, address);
        if (is_jump && !jumps_out)
            vector_push(&pending, operation.target);
        if (operation_falls_through(&operation) && !runs_out)
            vector_push(&pending, address + operation.size);
    }
    return true;
}

void exits_find(const struct code_map *map, uint32_t function, id_list *exits)
{
    const struct symbol *symbol = symbol_table_find(&map->image->symbols, function);
    uint32_t piece = code_map_find(map, function);
    bool is_piece = piece != NO_PIECE && map->pieces.items[piece].start == function;
    AUTO_FREE patch_site_list sites = {0};
    enum obstacle obstacle = is_piece ? sites_find(map, piece, &sites) : OBSTACLE_NO_EXTENT;
    size_t before = exits->count;

    bool is_sure =
        !obstacle
            ? take_sites(&sites, exits)
            : symbol && obstacle != OBSTACLE_NO_CALLER && obstacle != OBSTACLE_RESTARTABLE &&
                  follow_flow(map, function, (uint32_t)(symbol->address + symbol->size), exits);
    if (!is_sure)
        exits->count = before;
}
