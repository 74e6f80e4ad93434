/*
 * Adds up a recording's calls as it is written, and stores the sums at its end, so that a report
 * need not read the events. It uses only time that the recorder has to spare, and otherwise gives
 * up.
 */
#ifndef CAPTURE_STORED_SUMMARY_H
#define CAPTURE_STORED_SUMMARY_H

#include "file/packer.h"
#include "file/writer.h"

struct stored_summary;

/* It watches the packer's chunks from now on. Null if they are not of calls alone. */
struct stored_summary *stored_summary_start(struct catalog *catalog, struct packer *packer,
                                            const struct yield_hook *yield_hook);

/* After the last chunk of events. Does nothing if it is null, has given up, or is not worth having.
 */
bool stored_summary_save(struct stored_summary *summary, struct writer *writer,
                         struct error *error);

void stored_summary_free(struct stored_summary *summary);

#endif
