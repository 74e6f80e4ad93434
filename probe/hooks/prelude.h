/* What `sonde cc` puts before a source file, where options alone cannot say it. */
#ifndef __ASSEMBLER__

#ifdef __GNUC__
#pragma GCC system_header
#endif

/*
 * clang's hooks have the names that -finstrument-functions uses. Renaming them tells code that
 * has a frame pointer from code that someone else built, which may have none.
 */
#if defined(SONDE_FRAMED)
__asm__(".set __cyg_profile_func_enter, sonde_framed_enter\n"
        ".set __cyg_profile_func_exit, sonde_framed_leave\n");
#elif defined(SONDE_FRAMED_LTO)
__asm__(".set __cyg_profile_func_enter, sonde_framed_enter_lto\n"
        ".set __cyg_profile_func_exit, sonde_framed_leave_lto\n");
#endif

#ifdef SONDE_EXCLUSIONS
#define SONDE_QUOTE(...) #__VA_ARGS__
#define SONDE_EXPAND_AND_QUOTE(...) SONDE_QUOTE(__VA_ARGS__)
__asm__(".pushsection .sonde.exclude, \"\", %progbits\n"
        ".byte " SONDE_EXPAND_AND_QUOTE(SONDE_EXCLUSIONS) "\n"
                                                          ".popsection\n");
#endif

#endif
