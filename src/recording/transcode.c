#include "recording/transcode.h"

#include "base/files.h"
#include "recording/reader.h"
#include "recording/writer.h"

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

    /* The unit and the offers may have changed on the way. */
    stream->catalog->note_changes++;
    ok = ok && packer_flush(packer, error) && writer_end(&writer, error);
    packer_free(packer);
    writer_free(&writer);
    return ok;
}

struct reopened {
    struct stream stream;
    struct stream *reader;
    int descriptor;
};

static enum step step_reopened(struct stream *stream, struct sink *sink, struct error *error)
{
    struct stream *reader = CONTAINER_OF(stream, struct reopened, stream)->reader;

    stream->progress = reader->progress;
    return reader->step(reader, sink, error);
}

static void close_reopened(struct stream *stream)
{
    struct reopened *reopened = CONTAINER_OF(stream, struct reopened, stream);

    reopened->reader->close(reopened->reader);
    close(reopened->descriptor);
    free(reopened);
}

struct stream *transcode_and_reopen(struct stream *stream, const char *name, struct error *error)
{
    const char *directory = file_temporary_directory();
    int descriptor = file_open_nameless(directory);
    struct stream *reader = NULL;

    if (descriptor < 0)
        error_set_system(error, "cannot make a file in %s", directory);
    else if (transcode(stream, descriptor, directory, NULL, error))
        reader = reader_open(descriptor, name, error);
    stream->close(stream);

    if (!reader) {
        if (descriptor >= 0)
            close(descriptor);
        error_advise(error, "set TMPDIR to a folder with room");
        return NULL;
    }

    struct reopened *reopened = memory_new(struct reopened);
    *reopened = (struct reopened){
        .stream = {.catalog = reader->catalog, .step = step_reopened, .close = close_reopened},
        .reader = reader,
        .descriptor = descriptor,
    };
    return &reopened->stream;
}
