#include "base/pulse.h"

_Thread_local struct pulse *pulse_current;
