/* Tells the waits that hold a program up from those of threads that have nothing to do. */
#ifndef ANALYSIS_WAITS_IDLENESS_H
#define ANALYSIS_WAITS_IDLENESS_H

#include "analysis/waits/wait_profile.h"

/* From the group's state, flags, file and stack alone. */
enum wait_reason idleness_reason(const struct wait_profile *waits, const struct wait_group *group);

/* Sets each group's `is_idle`, and may revise its reason, once all waits and chains are known. */
void idleness_judge(struct wait_profile *waits);

/* Whether a function is the kernel's, or the C, C++ or Rust library's. */
bool idleness_is_plumbing(const struct catalog *catalog, uint32_t function);

#endif
