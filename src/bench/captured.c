#include "bench/captured.h"

#include "base/vector.h"
#include "os/files.h"

#include <unistd.h>

#define SEARCHED_TAIL 8192
#define QUOTED_LINES 2
#define QUOTED_LENGTH 300

char *captured_tail(int file, size_t most)
{
    off_t size = MAX(lseek(file, 0, SEEK_END), 0);
    size_t length = MIN((size_t)size, most);
    char *text = memory_zeroed(length + 1, 1);

    if (file_read_at(file, text, length, (uint64_t)size - length) < 0)
        *text = '\0';
    return text;
}

char *captured_quote(int file)
{
    AUTO_FREE char *tail = captured_tail(file, SEARCHED_TAIL);
    AUTO_FREE text_list lines = {0};
    bool is_warning = false;
    char *quote = NULL;

    for (char *rest = tail, *line; (line = strsep(&rest, "\n"));) {
        is_warning = text_after(line, "sonde: warning: ") || (is_warning && *line == ' ');
        line += strspn(line, " ");
        if (*line && !is_warning)
            vector_push(&lines, line);
    }
    for (size_t i = lines.count - MIN(lines.count, QUOTED_LINES); i < lines.count; i++) {
        lines.items[i][strnlen(lines.items[i], QUOTED_LENGTH)] = '\0';
        text_append(&quote, "; ", lines.items[i]);
    }
    return quote;
}
