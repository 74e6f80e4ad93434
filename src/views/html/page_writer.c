#include "views/html/page_writer.h"

#define NAME_BYTES 400000

void page_writer_start(struct page_writer *writer, const struct page *page, FILE *file)
{
    *writer = (struct page_writer){page, page->spans.catalog, .rows = page->rows.count};
    for (size_t i = 0; i < writer->rows; i++)
        map_put(&writer->numbers, page->rows.items[i], i + 1);
    json_begin(&writer->json, file);
}

void page_writer_end(struct page_writer *writer)
{
    json_close(&writer->json);
    map_free(&writer->numbers);
    vector_free(&writer->rowless);
    text_list_free(&writer->left_out);
}

void page_leave_out(struct page_writer *writer, char *sentence)
{
    vector_push(&writer->left_out, sentence);
}

size_t page_text_bytes(const char *text)
{
    size_t bytes = sizeof("\"\",");

    for (; *text; text++)
        bytes += *text >= ' ' && *text <= '~' && !strchr("\"\\<>&", *text) ? 1 : strlen("\\u003c");
    return bytes;
}

/* The first number after the rows stands for every function whose name found no room. */
uint64_t page_number_function(struct page_writer *writer, uint32_t function)
{
    uint64_t number = map_get(&writer->numbers, function);

    if (!number && writer->name_bytes < NAME_BYTES) {
        struct spare_name spare;
        const char *name = catalog_function_name(writer->catalog, function, &spare);

        writer->name_bytes += strlen(name) + sizeof("    \"\",");
        number = writer->rows + 2 + vector_push(&writer->rowless, function);
        map_put(&writer->numbers, function, number);
    }
    writer->lacks_names |= !number;
    return number ? number - 1 : writer->rows;
}

void page_put_function(struct page_writer *writer, uint32_t function)
{
    json_count(&writer->json, NULL, page_number_function(writer, function));
}

void page_put_names(struct page_writer *writer)
{
    json_open_array(&writer->json, "names");
    json_text(&writer->json, NULL, "[name left out]");
    vector_each(function, &writer->rowless)
        json_text(&writer->json, NULL,
                  catalog_function_name(writer->catalog, *function, &(struct spare_name){0}));
    json_close(&writer->json);

    if (writer->lacks_names)
        page_leave_out(writer, text_copy("Some small functions go without their names."));
}
