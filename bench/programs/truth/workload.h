/* What each driver of bench/truth.py defines. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#ifdef __cplusplus
extern "C" {
#endif

/* Makes the same calls each time. Several threads may run it at once. Exits if it goes wrong. */
void workload(int rounds);

#ifdef __cplusplus
}
#endif

#endif
