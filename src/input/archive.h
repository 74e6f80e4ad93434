/*
 * A profile of any format, with the files beside it and the binaries that it needs. Opening one
 * makes no file that has a name, so the names within are only labels.
 *
 * After the magic number come members, each a run of blocks: a 4-byte size, a 4-byte checksum, and
 * a section (recording/section.h). The first block is a member's kind, name and build id, and
 * a binary's bias or a file's date; those after it are its contents, up to an empty one. The
 * profile comes last.
 */
#ifndef INPUT_ARCHIVE_H
#define INPUT_ARCHIVE_H

#include "decode/format.h"

bool archive_recognise(int descriptor);

/* Hands its binaries to the input's library and its files to the companions, and opens the rest. */
bool archive_open(const struct format_input *input, struct sidecar_file *profile,
                  struct error *error);

/*
 * The input has been read to its end into the catalog, so its companions and modules are known.
 * `binaries` counts those that went in; there is a warning for each that did not.
 */
bool archive_write(const struct format_input *input, struct catalog *catalog, int descriptor,
                   size_t *binaries, struct error *error);

#endif
