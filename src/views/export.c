#include "views/export.h"

const struct exporter *const exporter_table[] = {
    &folded_exporter,
    &gmon_exporter,
    NULL,
};
