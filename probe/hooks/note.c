/* The ELF note by which the runtime and `sonde cc` find a module's hooks. See core/sleds.h. */
#include "sleds.h"

#define TEXT_OF(value) #value
#define EXPANDED_TEXT_OF(value) TEXT_OF(value)
#define PLACE(symbol) ".long " #symbol " - sonde_module_note\n"
#define NOWHERE ".long 0\n"

#if defined(__x86_64__)
#define PLACES \
    PLACE(__fentry__) PLACE(__return__) PLACE(sonde_empty_function) PLACE(sonde_counting_stubs)

/* A stub stands for the first instruction of a function, and unwinds as that does. */
__asm__(".pushsection .text\n"
        ".balign " EXPANDED_TEXT_OF(
            SONDE_STUB_SIZE) "\n"
                             ".type sonde_counting_stubs, @function\n"
                             "sonde_counting_stubs:\n"
                             ".cfi_startproc\n"
                             ".fill " EXPANDED_TEXT_OF(
                                 SONDE_STUBS *SONDE_STUB_SIZE) ", 1, 0xcc\n"
                                                               ".cfi_endproc\n"
                                                               ".size sonde_counting_stubs, . - "
                                                               "sonde_counting_stubs\n"
                                                               ".popsection\n");
#elif defined(__aarch64__)
#define PLACES PLACE(__cyg_profile_func_enter) PLACE(__cyg_profile_func_exit) NOWHERE NOWHERE
#endif

#if SONDE_HAS_SLEDS
__asm__(".pushsection " SONDE_NOTE_SECTION ", \"a\", %note\n"
        ".balign 4\n"
        ".long 2f - 1f, 3f - sonde_module_note, " EXPANDED_TEXT_OF(
            SONDE_NOTE_TYPE) "\n"
                             "1: .asciz \"" SONDE_NOTE_NAME "\"\n"
                             "2: .balign 4\n"
                             ".globl sonde_module_note\n"
                             ".hidden sonde_module_note\n"
                             "sonde_module_note:\n" PLACES ".long 0, 0, 0\n"
                             "3: .popsection\n");
#endif
