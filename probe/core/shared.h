/*
 * Access to the region. A 64-bit processor touches it only in aligned 8-byte words, as SGX
 * requires. A 32-bit one uses the low half of each flag and counter, and writes it last.
 */
#ifndef SONDE_CORE_SHARED_H
#define SONDE_CORE_SHARED_H

#include "layout.h"

/* The probe must never call a hook, whatever flags its source is built with. */
#define SONDE_INTERNAL __attribute__((visibility("hidden"), no_instrument_function))
#define SONDE_LOCAL static __attribute__((no_instrument_function))

/* Unoptimised, clang gives each inlined variable a place of its own in the caller's frame. */
#if defined(__clang__) && !defined(__OPTIMIZE__)
#define SONDE_INLINE static inline __attribute__((unused, no_instrument_function))
#else
#define SONDE_INLINE static inline __attribute__((always_inline, no_instrument_function))
#endif

#define SONDE_WORDS(object) (sizeof(object) / sizeof(uint64_t))
#define SONDE_NARROW (UINTPTR_MAX == UINT32_MAX)

/* In a hook: the stack position of the function that called it. */
#if defined(__riscv) /* the frame address is the same thing there, and older clangs know no other \
                      */
#define SONDE_CALLER_POSITION ((uintptr_t)__builtin_frame_address(0))
#else
#define SONDE_CALLER_POSITION ((uintptr_t)__builtin_dwarf_cfa())
#endif

/* An exit hook that was jumped to finds its function's frame gone, and must not name the next. */
#define SONDE_LEAVE_POSITION(call_site) \
    (SONDE_CALLER_POSITION - (__builtin_return_address(0) == (call_site) ? 8 : 0))

typedef volatile uintptr_t __attribute__((may_alias)) sonde_flag;

/* A core with no atomic instructions (Armv6-M, RV32I) runs one traced thread. */
#define SONDE_HAS_ATOMICS (__GCC_ATOMIC_POINTER_LOCK_FREE == 2)

SONDE_INLINE uintptr_t shared_load(const volatile uint64_t *word)
{
#if SONDE_HAS_ATOMICS
    return __atomic_load_n((const sonde_flag *)word, __ATOMIC_ACQUIRE);
#else
    return *(const sonde_flag *)word;
#endif
}

/* Whoever sees this word also sees every earlier one, and both of its halves. */
SONDE_INLINE void shared_store(volatile uint64_t *word, uint64_t value)
{
#if SONDE_NARROW
    ((sonde_flag *)word)[1] = (uintptr_t)(value >> 32);
#endif
#if SONDE_HAS_ATOMICS
    __atomic_store_n((sonde_flag *)word, (uintptr_t)value, __ATOMIC_RELEASE);
#else
    *(sonde_flag *)word = (uintptr_t)value;
#endif
}

/* By hand on AArch64, where compilers would call a library routine that an enclave lacks. */
SONDE_INLINE bool flag_swap(sonde_flag *flag, uintptr_t from, uintptr_t to)
{
#if defined(__aarch64__)
    uintptr_t seen;
    uint32_t was_disturbed;
    __asm__ volatile("1: ldaxr %0, %2\n"
                     "   cmp %0, %3\n"
                     "   b.ne 2f\n"
                     "   stlxr %w1, %4, %2\n"
                     "   cbnz %w1, 1b\n"
                     "2:"
                     : "=&r"(seen), "=&r"(was_disturbed), "+Q"(*flag)
                     : "r"(from), "r"(to)
                     : "cc", "memory");
    return seen == from;
#elif SONDE_HAS_ATOMICS
    return __atomic_compare_exchange_n(flag, &from, to, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
#else
    if (*flag != from)
        return false;
    *flag = to;
    return true;
#endif
}

/* Returns the sum. */
SONDE_INLINE uintptr_t flag_add(sonde_flag *flag, uintptr_t amount)
{
#if SONDE_HAS_ATOMICS && !defined(__aarch64__)
    return __atomic_add_fetch(flag, amount, __ATOMIC_RELAXED);
#else
    uintptr_t before;
    do {
        before = *flag;
    } while (!flag_swap(flag, before, before + amount));
    return before + amount;
#endif
}

/* Tells the processor that this is a loop which waits. */
SONDE_INLINE void sonde_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __asm__ volatile("pause");
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Orders this thread's accesses against its own signal and interrupt handlers. */
SONDE_INLINE void handler_fence(void)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

#endif
