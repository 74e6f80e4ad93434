/* The kernel's intel_pt PMU: what it can do, and how to ask it. */
#ifndef CAPTURE_PT_PMU_H
#define CAPTURE_PT_PMU_H

#include "capture/perf_event/rings.h"
#include "capture/pt/aux.h"
#include "capture/source.h"
#include "decode/pt/clock.h"

struct pt_settings {
    const char *cpus;
    bool is_everywhere;
    const char *only_name;
    bool is_user_only;
    bool is_kernel_only;
    uint64_t buffer_size;

    const char *start_at;
    const char *stop_at;
    const char *snapshot_at;
    text_list filters;
    text_list stop_ranges;

    bool has_no_tsc;
    bool has_no_mtc;
    const char *mtc_period; /* these three are numbers; null for the default */
    const char *cyc_threshold;
    const char *psb_period;
    bool has_cyc;
    bool has_no_return_compression;
    bool has_no_branches;
    bool has_ptwrite;
    bool has_fup_on_ptwrite;
    bool has_power_events;
};

/* All that touches the hardware goes through this, so that a test can stand in for it. */
struct pt_pmu {
    const char *folder; /* as in sysfs: type, caps/ and format/ */

    /* Gives a ring its AUX area, of `aux->size` bytes. Returns an errno. */
    int (*map)(const struct perf_ring *ring, struct pt_aux *aux);
};

extern const struct pt_pmu pt_kernel_pmu;

/* Checks each setting against the capabilities. Fills in all of the timing that sysfs tells. */
bool pt_pmu_configure(const struct pt_pmu *pmu, const struct pt_settings *settings,
                      struct perf_event_attr *attributes, struct pt_timing *timing,
                      struct error *error);

void pt_pmu_diagnose(const struct pt_pmu *pmu, finding_list *findings);

/* NAME or NAME=NUMBER, as docs/pt.md lists them. */
enum feature_answer pt_pmu_has(const struct pt_pmu *pmu, const char *feature, struct error *error);

#endif
