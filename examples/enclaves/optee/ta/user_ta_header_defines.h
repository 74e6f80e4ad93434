#ifndef USER_TA_HEADER_DEFINES_H
#define USER_TA_HEADER_DEFINES_H

#include "sealer.h"

#define TA_UUID SEALER_UUID
#define TA_STACK_SIZE 2048
#define TA_DATA_SIZE 32768

/* An instance for each session. */
#ifndef TA_FLAGS
#define TA_FLAGS 0
#endif

#endif
