/* What a run wrote to a file that stood in for one of its streams. */
#ifndef BENCH_CAPTURED_H
#define BENCH_CAPTURED_H

#include <stddef.h>

/* At most so many of its last bytes, for the caller to free. */
char *captured_tail(int file, size_t most);

/* Its last lines other than sonde's own warnings, as one line. The caller frees it. May be null. */
char *captured_quote(int file);

#endif
