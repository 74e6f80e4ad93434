#include "os/yield_hook.h"

_Thread_local struct pulse *pulse_current;
