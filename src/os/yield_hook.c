#include "os/yield_hook.h"

_Thread_local struct yield_hook *yield_hook_current;
