/* How a recording was made: a message for each key, which is its code. Any thread may add to it. */
#ifndef MODEL_METADATA_H
#define MODEL_METADATA_H

#include "model/message.h"

#include <pthread.h>

#define METADATA_ADAPTIVE "adaptive"
#define METADATA_ANCHOR "anchor"
#define METADATA_ARGUMENTS "arguments"
#define METADATA_BUFFER "buffer"
#define METADATA_CGROUP "cgroup"
#define METADATA_CHOSEN "chosen"
#define METADATA_CLOCK "clock"
#define METADATA_COMMAND "command"
#define METADATA_DESCENDANTS "descendants"
#define METADATA_EMULATOR "emulator"
#define METADATA_ENDED "ended"
#define METADATA_EVENT "event"
#define METADATA_FRAMING "framing"
#define METADATA_HELD "held"
#define METADATA_INLINED "inlined"
#define METADATA_LAYOUT "layout"
#define METADATA_LINK "link"
#define METADATA_OMITTED "omitted"
#define METADATA_ORIGIN "origin"
#define METADATA_PACKETS "packets"
#define METADATA_PATCHED "patched"
#define METADATA_PERIOD "period"
#define METADATA_PREEMPTION "preemption"
#define METADATA_PROCESS "process"
#define METADATA_PROCESSES "processes"
#define METADATA_PROCESSOR "processor"
#define METADATA_RATE "rate"
#define METADATA_RTOS "rtos"
#define METADATA_SAMPLING "sampling"
#define METADATA_SCOPE "scope"
#define METADATA_SKIPPED "skipped"
#define METADATA_STACKS "stacks"
#define METADATA_STALLS "stalls"
#define METADATA_STARTED "started"
#define METADATA_STUB "stub"
#define METADATA_SYSTEM "system"
#define METADATA_TARGET "target"
#define METADATA_TRACE "trace"
#define METADATA_TRACED "traced"
#define METADATA_TRACER "tracer"
#define METADATA_UNWOUND "unwound"
#define METADATA_USB "usb"
#define METADATA_WAITED "waited"
#define METADATA_WATCHED "watched"

struct metadata {
    pthread_mutex_t lock;
    message_list entries;
    time_t written_at; /* of the .sonde file that it was read from; or 0 */
    uint64_t changes;  /* counts them, for writers */
};

/* Takes over the entry, which replaces any of its key. */
void metadata_put(struct metadata *metadata, struct message entry);

/* Takes a key, a pattern and values, as MESSAGE() does. */
#define metadata_set(metadata, ...) metadata_put(metadata, MESSAGE(__VA_ARGS__))

void metadata_remove(struct metadata *metadata, const char *key);

/* Null if there is none. */
struct message *metadata_find(const struct metadata *metadata, const char *key);

#endif
