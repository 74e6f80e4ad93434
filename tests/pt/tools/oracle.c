/*
 * libipt on the encoder's PREFIX.0. `oracle list PREFIX` prints each instruction's address;
 * `oracle count PREFIX` runs the block decoder, and prints only how many there were.
 */
#include <intel-pt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

static FILE *open_part(const char *prefix, const char *suffix)
{
    char path[4096];

    snprintf(path, sizeof(path), "%s.%s", prefix, suffix);
    FILE *file = fopen(path, "r");
    if (!file) {
        perror(path);
        exit(1);
    }
    return file;
}

/* Sections come through the cache, which is what gives the block decoder its own. */
static void load_code(const char *prefix, struct pt_image *image)
{
    struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
    FILE *sideband = open_part(prefix, "sideband");

    pt_iscache_set_limit(cache, UINT64_MAX);
    for (char line[4096]; fgets(line, sizeof(line), sideband);) {
        char *rest = line;
        if (!strchr(line, '\t'))
            continue;

        for (int field = 0; field < 3; field++)
            rest = strchr(rest, ' ') + 1;
        uint64_t start = strtoull(rest, &rest, 16);
        uint64_t offset = strtoull(rest, &rest, 10);
        uint64_t size = strtoull(rest, &rest, 16);
        rest[strcspn(rest, "\n")] = '\0';
        pt_image_add_cached(image, cache, pt_iscache_add_file(cache, rest + 1, offset, size, start),
                            NULL);
    }
    fclose(sideband);
}

static void list(const struct pt_config *config, const char *prefix)
{
    struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(config);
    struct pt_event event;
    struct pt_insn instruction;

    load_code(prefix, pt_insn_get_image(decoder));
    for (int status = pt_insn_sync_forward(decoder); status >= 0;) {
        if (status & pts_event_pending) {
            status = pt_insn_event(decoder, &event, sizeof(event));
            continue;
        }
        instruction.iclass = ptic_error;
        status = pt_insn_next(decoder, &instruction, sizeof(instruction));
        if (instruction.iclass != ptic_error)
            printf("%" PRIx64 "\n", instruction.ip);
    }
}

static void count(const struct pt_config *config, const char *prefix)
{
    struct pt_block_decoder *decoder = pt_blk_alloc_decoder(config);
    struct pt_event event;
    struct pt_block block;
    uint64_t instructions = 0;

    load_code(prefix, pt_blk_get_image(decoder));
    for (int status; (status = pt_blk_sync_forward(decoder)) >= 0;) {
        while (status >= 0) {
            block.ninsn = 0;
            status = status & pts_event_pending ? pt_blk_event(decoder, &event, sizeof(event))
                                                : pt_blk_next(decoder, &block, sizeof(block));
            instructions += block.ninsn;
        }
    }
    printf("%" PRIu64 "\n", instructions);
}

int main(int argument_count, char **arguments)
{
    struct stat status;
    if (argument_count != 3)
        return 2;

    int trace = fileno(open_part(arguments[2], "0"));
    fstat(trace, &status);
    uint8_t *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, trace, 0);
    struct pt_config config = {sizeof(config), bytes, bytes + status.st_size};

    (strcmp(arguments[1], "list") == 0 ? list : count)(&config, arguments[2]);
    return 0;
}
