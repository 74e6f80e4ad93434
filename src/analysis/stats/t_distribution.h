/* Student's t distribution. */
#ifndef ANALYSIS_STATS_T_DISTRIBUTION_H
#define ANALYSIS_STATS_T_DISTRIBUTION_H

#include <stddef.h>

/* What t comes to with many degrees of freedom, at a risk of 5%. */
#define NORMAL_CRITICAL 1.959964

/* The value that t exceeds in size with a probability of `risk`. */
double t_distribution_critical(size_t freedom, double risk);

/* The same with endless degrees of freedom, which is the normal distribution. */
double t_distribution_limit(double risk);

#endif
