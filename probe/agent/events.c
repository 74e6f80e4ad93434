/* What the hooks cannot do in a few instructions. */
#include "agent.h"

#define BLOCKS_BETWEEN_TRIALS 4

#define CHECK_OFFSET(type, member, offset) \
    _Static_assert(offsetof(struct type, member) == (offset), #offset)
CHECK_OFFSET(sonde_agent_settings, key_offset, SETTINGS_KEY_OFFSET);
CHECK_OFFSET(agent_wiped, gate, WIPED_GATE);
CHECK_OFFSET(agent_wiped, epoch, WIPED_EPOCH);
CHECK_OFFSET(agent_wiped, cache, WIPED_CACHE);
CHECK_OFFSET(agent_thread, core, -THREAD_KEY);
CHECK_OFFSET(sonde_thread, counters.mark, THREAD_MARK);
CHECK_OFFSET(sonde_thread, counters.totals, THREAD_TOTALS);
CHECK_OFFSET(agent_registers, results, REGISTERS_RESULTS);
CHECK_OFFSET(agent_registers, vectors, REGISTERS_VECTORS);
CHECK_OFFSET(agent_registers, position, REGISTERS_POSITION);
_Static_assert(sizeof(struct agent_registers) <= REGISTERS_SIZE, "REGISTERS_SIZE");
_Static_assert(sizeof(struct agent_thread) <= SONDE_AGENT_THREAD_SIZE, "a thread's size");
_Static_assert(GATE_MODE_SLOW == SONDE_MODE_SLOW, "GATE_MODE_SLOW");

uint16_t sonde_agent_counters[MOST_QUICKLY_COUNTED];

/* Returns false if the hook is to make its event. From then on, the hooks count by themselves. */
static bool count_call(struct sonde_thread *thread, unsigned kind, uint32_t code,
                       uintptr_t position)
{
    struct sonde_counting *counting = &sonde_agent_probe.counting;
    uint64_t key = SONDE_PATCHED_KEY ^ code;
    if (!sonde_thread_count_site(thread, kind, key, position))
        return false;

    if (kind == SONDE_ENTER && code >> SONDE_FUNCTION_SHIFT < MOST_QUICKLY_COUNTED)
        sonde_agent_counters[code >> SONDE_FUNCTION_SHIFT] =
            (uint16_t)(1 + sonde_counters_find(counting, key));
    return true;
}

/* The recorder takes the hooks' cost from the times of these events. */
static void run_trial(struct sonde_thread *thread)
{
    uint64_t fields[] = {SONDE_TRIAL_CODE, 2};
    if (thread->writer.sequence % BLOCKS_BETWEEN_TRIALS != 2 || thread->busy ||
        thread->blindness != SONDE_SEEING)
        return;

    sonde_thread_record(thread, SONDE_RECORD_TRIAL, fields, SONDE_WORDS(fields));
    for (unsigned i = 0; i < SONDE_TRIAL_EVENTS / 2 && thread->blindness == SONDE_SEEING; i++)
        agent_empty_function();
}

void agent_serve(uint32_t word, const struct agent_registers *registers)
{
    struct agent_thread *thread = agent_threads_find();
    if (!thread)
        return;

    if ((word & SONDE_TAP_VALUE) == SONDE_TAP_VALUE) {
        agent_record_value(&thread->core, word, registers);
        return;
    }
    if (word & SONDE_TAP_BIT) {
        agent_tap(thread, word, registers);
        return;
    }

    struct sonde_thread *core = &thread->core;
    unsigned kind = word >> SONDE_KIND_SHIFT;
    uint32_t code = word & ((1U << SONDE_CODE_BITS) - 1);
    if (sonde_agent_probe.counting.sites && count_call(core, kind, code, registers->position))
        return;

    uintptr_t sequence = core->writer.sequence;
    sonde_thread_event(core, kind, code, code, registers->position);
    if (core->writer.sequence != sequence)
        run_trial(core);
}
