#include "capture/calls/patching/code_pages.h"

#define SIZE 4096

struct code_page {
    bool is_readable;
    bool has_changed;
    uint8_t bytes[SIZE];
};

static struct code_page *page_at(struct code_pages *pages, uint64_t address)
{
    uint64_t start = address - address % SIZE;
    struct code_page *page = map_get_pointer(&pages->pages, start);

    if (!page) {
        page = memory_resize(NULL, 1, sizeof(*page));
        page->has_changed = false;
        page->is_readable = tracee_read(pages->tracee, start, page->bytes, SIZE);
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

void code_pages_change(struct code_pages *pages, uint64_t address, const uint8_t *bytes,
                       size_t size)
{
    struct code_page *page = page_at(pages, address);

    memcpy(page->bytes + address % SIZE, bytes, MIN(size, SIZE - address % SIZE));
    page->has_changed = true;
}

bool code_pages_write(const struct code_pages *pages, struct error *error)
{
    map_each(slot, &pages->pages) {
        const struct code_page *page = (const void *)(uintptr_t)slot->value;

        if (page->has_changed && !tracee_write(pages->tracee, slot->key, page->bytes, SIZE))
            return error_set_system(error, "cannot change the code of process %d",
                                    pages->tracee->pid);
    }
    return true;
}

void code_pages_free(struct code_pages *pages)
{
    map_free_with_values(&pages->pages);
}
