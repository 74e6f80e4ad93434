#include "file/transcode.h"

#include "file/reader.h"
#include "file/writer.h"
#include "os/files.h"

#include <unistd.h>

bool transcode(struct stream *stream, int descriptor, const char *path,
               void (*show_progress)(double fraction), struct error *error)
{
    struct writer writer;
    bool ok = writer_begin(&writer, descriptor, path, stream->catalog, error);
    struct packer *packer = packer_create(&writer.sink, PACKER_CHUNK_EVENTS, true);

    for (enum step step = STEP_BUSY; ok && step != STEP_END;) {
        step = stream->step(stream, packer_sink(packer), error);
        ok = step != STEP_FAILED;
        if (show_progress)
            show_progress(stream->progress);
    }

    ok = ok && packer_flush(packer, error) && writer_end(&writer, error);
    packer_free(packer);
    writer_free(&writer);
    return ok;
}

static void close_descriptor(void *descriptor)
{
    close((int)(intptr_t)descriptor);
}

struct stream *transcode_and_reopen(struct stream *stream, const char *name, struct error *error)
{
    int descriptor = file_open_temporary(error);
    struct stream *reader = NULL;

    if (descriptor >= 0 && transcode(stream, descriptor, file_temporary_directory(), NULL, error))
        reader = reader_open(descriptor, name, error);
    stream->close(stream);

    if (!reader) {
        if (descriptor >= 0)
            close(descriptor);
        error_advise(error, "set TMPDIR to a folder with room");
        return NULL;
    }
    return stream_with_release(reader, close_descriptor, (void *)(intptr_t)descriptor);
}
