/* For formats whose files are small enough to be read at once. */
#ifndef DECODE_WHOLE_FILE_H
#define DECODE_WHOLE_FILE_H

#include "decode/format.h"
#include "os/files.h"

#define WHOLE_FILE_LARGEST GIBIBYTE

/* Fills an empty buffer, which the caller frees whether or not this succeeds. */
static inline bool whole_file_load(const struct format_input *input, byte_buffer *contents,
                                   struct error *error)
{
    if (input->size > WHOLE_FILE_LARGEST)
        return error_set(error, ERROR_LIMIT, "%s is larger than the limit of %s", input->path,
                         units_size(WHOLE_FILE_LARGEST).text);

    return file_append_from(contents, input->descriptor, input->size, 0) >= 0 ||
           error_set_system(error, "cannot read %s", input->path);
}

#endif
