/* What `sonde cc` puts before a source file, where options alone cannot say it. */
#ifndef __ASSEMBLER__

#ifdef __GNUC__
#pragma GCC system_header
#endif

#ifdef SONDE_EXCLUSIONS
#define SONDE_QUOTE(...) #__VA_ARGS__
#define SONDE_EXPAND_AND_QUOTE(...) SONDE_QUOTE(__VA_ARGS__)
__asm__(".pushsection .sonde.exclude, \"\", %progbits\n"
        ".byte " SONDE_EXPAND_AND_QUOTE(SONDE_EXCLUSIONS) "\n"
                                                          ".popsection\n");
#endif

#endif
