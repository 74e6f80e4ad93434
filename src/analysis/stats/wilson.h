/* How far a sampled share can be trusted. */
#ifndef ANALYSIS_STATS_WILSON_H
#define ANALYSIS_STATS_WILSON_H

struct interval {
    double low;
    double high;
};

/* Wilson's 95% bounds on a share, from 0 to 1, that was seen in this many independent samples. */
struct interval wilson_interval(double share, double samples);

#endif
