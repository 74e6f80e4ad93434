#include "sleds.h"
#include "../linux/system.h"

#include <sys/auxv.h>

bool sonde_sleds_are_off(const struct sonde_note *note)
{
    if (!note || !note->sled_count)
        return false;

    const unsigned char *first = sonde_note_place(note, note->first_sled);
#ifdef __x86_64__
    return *(const volatile unsigned char *)first == SONDE_X86_SLED;
#else
    return (*(const volatile uint32_t *)(const void *)first & ~SONDE_ARM_OPERAND) != SONDE_ARM_CALL;
#endif
}

/* The code stays executable throughout, since other threads may be running it. */
bool sonde_sleds_switch_on(const struct sonde_note *note)
{
    unsigned char *code = sonde_note_place(note, note->first_sled);
    uintptr_t start = (uintptr_t)code & -getauxval(AT_PAGESZ);
    long size = (long)((uintptr_t)code + note->sled_span - start);
    if (system_call(SYS_mprotect, (long)start, size, PROT_READ | PROT_WRITE | PROT_EXEC, 0))
        return false;

#ifdef __x86_64__
    size_t count = sonde_switch_on_x86(code, note);
#else
    size_t count = sonde_switch_on_arm(code, note);
    __builtin___clear_cache((char *)code, (char *)code + note->sled_span);
#endif
    system_call(SYS_mprotect, (long)start, size, PROT_READ | PROT_EXEC, 0);
    return count == note->sled_count;
}
