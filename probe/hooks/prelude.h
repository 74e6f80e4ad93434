/* What `sonde cc` puts before a source file, where options alone cannot say it. */
#ifndef __ASSEMBLER__

#ifdef __GNUC__
#pragma GCC system_header
#endif

/*
 * Compilers put the hooks of -finstrument-functions into naked functions too, which have no frame
 * to call them from. So an attribute list that says `naked` is followed by one that leaves the
 * hooks out. Any other comes out as it went in, and the word keeps its meaning everywhere else.
 */
#if defined(SONDE_SPARE_NAKED) && !defined(__attribute__)
#define SONDE_IS_naked ~, __attribute__((__no_instrument_function__)),
#define SONDE_IS___naked__ SONDE_IS_naked
#define SONDE_SECOND(first, second, ...) second
#define SONDE_EXPAND_SECOND(...) SONDE_SECOND(__VA_ARGS__)
#define SONDE_IF_NAKED(attribute) SONDE_EXPAND_SECOND(SONDE_IS_##attribute, , ~)
#define SONDE_IF_ANY_NAKED(a, b, c, d, e, f, ...) \
    SONDE_IF_NAKED(a)                             \
    SONDE_IF_NAKED(b) SONDE_IF_NAKED(c) SONDE_IF_NAKED(d) SONDE_IF_NAKED(e) SONDE_IF_NAKED(f)
#define SONDE_IF_LIST_NAKED(...) SONDE_IF_ANY_NAKED(__VA_ARGS__, , , , , , ~)
#define __attribute__(list) __attribute__(list) SONDE_IF_LIST_NAKED list
#define __attribute(list) __attribute__(list)
#endif

#ifdef SONDE_EXCLUSIONS
#define SONDE_QUOTE(...) #__VA_ARGS__
#define SONDE_EXPAND_AND_QUOTE(...) SONDE_QUOTE(__VA_ARGS__)
__asm__(".pushsection .sonde.exclude, \"\", %progbits\n"
        ".byte " SONDE_EXPAND_AND_QUOTE(SONDE_EXCLUSIONS) "\n"
                                                          ".popsection\n");
#endif

#endif
