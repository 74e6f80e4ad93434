#include "shadow.h"

SONDE_INLINE void set_frame(struct sonde_frame *frame, unsigned kind, uintptr_t address,
                            uintptr_t position)
{
    frame->address = address;
    frame->position = position;
    frame->kind = kind;
}

/* Returns whether the frame that is being left was one of the shadow's. */
SONDE_LOCAL bool pop_for_leave(struct sonde_shadow *shadow, unsigned kind, uintptr_t address,
                               uintptr_t position)
{
    bool found = false;

    while (shadow->depth) {
        const struct sonde_frame *top = &shadow->frames[shadow->depth - 1];
        bool named = kind == SONDE_LEAVE ? top->position == position : top->address == address;
        if (top->position >= position && (found || !named))
            break;

        found = found || named;
        shadow->depth--;
    }
    return found;
}

SONDE_LOCAL void enlarge_shadow(struct sonde_shadow *shadow, const struct sonde_port *port)
{
    size_t capacity = shadow->capacity < SONDE_FEW_BORROWED_FRAMES ? SONDE_FEW_BORROWED_FRAMES
                                                                   : SONDE_BORROWED_FRAMES;
    struct sonde_frame *frames = port->borrow && capacity > shadow->capacity
                                     ? port->borrow(capacity * sizeof(*frames))
                                     : NULL;
    if (!frames)
        return;

    for (size_t i = 0; i < shadow->depth; i++) {
        const volatile struct sonde_frame *frame = &shadow->frames[i];
        set_frame(&frames[i], frame->kind, frame->address, frame->position);
    }
    shadow->frames = frames;
    shadow->capacity = capacity;
}

void sonde_shadow_track(struct sonde_shadow *shadow, const struct sonde_port *port, unsigned kind,
                        uintptr_t address, uintptr_t position)
{
    if (kind & SONDE_KIND_IS_LEAVE) {
        bool found = pop_for_leave(shadow, kind, address, position);

        /* Of two leaves at one position, the later one is the outer, unless it began here too. */
        if (position >= shadow->highest_leave.position + found)
            set_frame(&shadow->highest_leave, kind, address, position);
        return;
    }

    uintptr_t lowest_alive = position + (kind == SONDE_ENTER);
    while (shadow->depth && shadow->frames[shadow->depth - 1].position < lowest_alive)
        shadow->depth--;
    if (shadow->depth == shadow->capacity)
        enlarge_shadow(shadow, port);
    if (shadow->depth < shadow->capacity)
        set_frame(&shadow->frames[shadow->depth++], kind, address, position);
}

SONDE_LOCAL bool replay_frame(const struct sonde_frame *frame, struct sonde_writer *writer,
                              uint64_t time)
{
    uint64_t fields[3];
    fields[0] = frame->kind;
    fields[1] = writer->probe->port->locate(frame->address);
    fields[2] = frame->position;
    return sonde_writer_record(writer, SONDE_RECORD_CATCH_UP, time, fields, SONDE_WORDS(fields));
}

bool sonde_shadow_replay(struct sonde_shadow *shadow, struct sonde_writer *writer, uint64_t time)
{
    if (shadow->highest_leave.position && !replay_frame(&shadow->highest_leave, writer, time))
        return false;

    for (size_t i = 0; i < shadow->depth; i++) {
        if (!replay_frame(&shadow->frames[i], writer, time))
            return false;
    }

    shadow->depth = 0;
    shadow->highest_leave.position = 0;
    return true;
}
