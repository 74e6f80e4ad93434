#include "capture/calls/patching/code_pages.h"

#include "os/files.h"

#define SIZE 4096

struct code_page {
    bool is_readable;
    uint8_t bytes[SIZE];
};

static struct code_page *page_at(struct code_pages *pages, uint64_t address)
{
    uint64_t start = address - address % SIZE;
    struct code_page *page = map_get_pointer(&pages->pages, start);

    if (!page) {
        page = memory_resize(NULL, 1, sizeof(*page));
        page->is_readable = file_read_at(pages->memory, page->bytes, SIZE, start) == SIZE;
        map_put(&pages->pages, start, (uintptr_t)page);
    }
    return page;
}

bool code_pages_hold(struct code_pages *pages, uint64_t address, const uint8_t *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        const struct code_page *page = page_at(pages, address + done);
        size_t offset = (address + done) % SIZE;

        part = MIN(size - done, SIZE - offset);
        if (!page->is_readable || memcmp(page->bytes + offset, bytes + done, part) != 0)
            return false;
    }
    return true;
}

void code_pages_free(struct code_pages *pages)
{
    map_free_with_values(&pages->pages);
}

static bool rewrite(const struct tracee *tracee, const code_patch_list *patches, bool undoes,
                    struct error *error)
{
    for (size_t next = 0; next < patches->count;) {
        uint64_t start = patches->items[next].address / SIZE * SIZE;
        uint8_t page[SIZE];
        bool is_readable = tracee_read(tracee, start, page, SIZE);
        size_t applied = 0;
        size_t first = next;

        for (; next < patches->count && patches->items[next].address - start < SIZE; next++) {
            const struct code_patch *patch = &patches->items[next];
            uint8_t *place = page + patch->address % SIZE;
            size_t size = MIN(MIN(patch->size, LONGEST_PATCH), SIZE - patch->address % SIZE);

            if (is_readable && memcmp(place, undoes ? patch->after : patch->before, size) == 0) {
                memcpy(place, undoes ? patch->before : patch->after, size);
                applied++;
            }
        }

        if (!undoes && applied != next - first)
            return error_set(error, ERROR_TARGET, "the code of process %d has just changed",
                             tracee->pid);
        if (applied && !tracee_write(tracee, start, page, SIZE))
            return error_set_system(error, "cannot change the code of process %d", tracee->pid);
    }
    return true;
}

bool code_pages_patch(const struct tracee *tracee, const code_patch_list *patches,
                      struct error *error)
{
    return rewrite(tracee, patches, false, error);
}

bool code_pages_restore(const struct tracee *tracee, const code_patch_list *patches,
                        struct error *error)
{
    return rewrite(tracee, patches, true, error);
}
