/* What every example here profiles. It needs no library. */
#ifndef WORK_H
#define WORK_H

#include <stdint.h>

/* One round calls seal() once, which calls derive_key() once and encrypt_block() 8 times. */
uint32_t seal(uint32_t seed);

#endif
