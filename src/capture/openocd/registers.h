/* Debug and trace registers: Armv7-M Architecture Reference Manual, chapter C1. */
#ifndef CAPTURE_OPENOCD_REGISTERS_H
#define CAPTURE_OPENOCD_REGISTERS_H

#define CPUID 0xe000ed00U

#define SYST_CSR 0xe000e010U
#define SYST_ENABLE (1U << 0)
#define SYST_TICKINT (1U << 1)
#define SYST_CORE_CLOCK (1U << 2)
#define SYST_RVR 0xe000e014U
#define SYST_LONGEST_RELOAD 0xffffffU
#define SYST_CVR 0xe000e018U

#define DEMCR 0xe000edfcU
#define DEMCR_TRCENA (1U << 24)

#define DWT_CTRL 0xe0001000U
#define DWT_CYCCNTENA (1U << 0)
#define DWT_POSTPRESET_SHIFT 1
#define DWT_POSTINIT_SHIFT 5
#define DWT_CYCTAP (1U << 9)
#define DWT_SYNCTAP_24 (1U << 10)
#define DWT_PCSAMPLENA (1U << 12)
#define DWT_EXCTRCENA (1U << 16)
#define DWT_NOCYCCNT (1U << 25)
#define DWT_NOTRCPKT (1U << 27)
#define DWT_NUMCOMP_SHIFT 28

#define DWT_COMP(number) (0xe0001020U + 16 * (number))
#define DWT_MASK(number) (DWT_COMP(number) + 4)
#define DWT_FUNCTION(number) (DWT_COMP(number) + 8)
#define DWT_FUNCTION_MATCH 0x0fU
#define DWT_V7_TRACE_WRITES 0x0dU /* a data value packet for each write */
#define DWT_V8_TRACE_WRITES 0x2dU /* the same, in Armv8-M's MATCH and ACTION */

#define DWT_CYCCNT 0xe0001004U
#define DWT_PCSR 0xe000101cU
#define DWT_PCSR_NO_SAMPLE 0xffffffffU
#define DWT_LAR 0xe0001fb0U

#define ITM_TER 0xe0000e00U
#define ITM_LAR 0xe0000fb0U
#define LAR_KEY 0xc5acce55U

#define ITM_TCR 0xe0000e80U
#define ITM_ITMENA (1U << 0)
#define ITM_TSENA (1U << 1)
#define ITM_SYNCENA (1U << 2)
#define ITM_TXENA (1U << 3)
#define ITM_BUS_ID_1 (1U << 16)
#define ITM_BUSY (1U << 23)

#endif
