/* The requests of <sonde/probe.h>, as records and notices. */
#include <sonde/probe.h>

#include "thread.h"

SONDE_LOCAL void record_text(struct sonde_thread *thread, enum sonde_record type, const char *text)
{
    uint64_t words[SONDE_TEXT_WORDS];
    size_t count = sonde_pack_text(words, SONDE_TEXT_WORDS, text ? text : "");

    sonde_thread_record(thread, type, words, count);
}

SONDE_LOCAL void record_stack(struct sonde_thread *thread, const void *lowest, size_t size)
{
    uint64_t fields[3];
    fields[0] = (uintptr_t)lowest;
    fields[1] = size;
    fields[2] = (uintptr_t)fields;
    sonde_thread_record(thread, SONDE_RECORD_STACK, fields, SONDE_WORDS(fields));
}

void sonde_thread_request(struct sonde_thread *thread, int request, const void *argument,
                          size_t size)
{
    struct sonde_probe *probe = thread->writer.probe;

    switch (request) {
    case SONDE_REQUEST_PAUSE:
        sonde_probe_pause(probe, true);
        break;
    case SONDE_REQUEST_RESUME:
        sonde_probe_pause(probe, false);
        /* Any record makes the thread catch up, so that the time from here on has an owner. */
        sonde_thread_record(thread, SONDE_RECORD_RESUMED, NULL, 0);
        break;
    case SONDE_REQUEST_MARK:
        if (sonde_probe_is_recording(probe))
            record_text(thread, SONDE_RECORD_MARK, argument);
        break;
    case SONDE_REQUEST_PHASE_BEGIN:
        record_text(thread, SONDE_RECORD_PHASE_BEGIN, argument);
        sonde_probe_end_stretch(probe);
        break;
    case SONDE_REQUEST_PHASE_END:
        sonde_thread_record(thread, SONDE_RECORD_PHASE_END, NULL, 0);
        sonde_probe_end_stretch(probe);
        break;
    case SONDE_REQUEST_SNAPSHOT:
        sonde_probe_notify(probe, SONDE_NOTICE_SNAPSHOT, NULL, 0, NULL);
        break;
    case SONDE_REQUEST_STACK:
        record_stack(thread, argument, size);
        break;
    default:
        break;
    }
}
