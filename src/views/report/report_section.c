#include "views/report/report_section.h"

/* In the order of their sections. */
static struct report_section *(*const aspect_table[])(const struct report_section_setting *) = {
    phases_section, latency_section,     interrupts_section,
    skid_section,   shared_bins_section, cheap_calls_section,
};

report_section_list report_sections_start(const struct report_section_setting *setting)
{
    report_section_list sections = {0};

    for (size_t i = 0; i < COUNT_OF(aspect_table); i++) {
        struct report_section *section = aspect_table[i](setting);
        if (section)
            vector_push(&sections, section);
    }
    return sections;
}

void report_sections_join(const report_section_list *sections, struct tee *tee)
{
    vector_each(section, sections)
        tee_add(tee, &(*section)->sink);
}

void report_sections_finish(const report_section_list *sections, const struct profile *profile)
{
    vector_each(section, sections) {
        if ((*section)->finish)
            (*section)->finish(*section, profile);
    }
}

void report_sections_free(report_section_list *sections)
{
    vector_each(section, sections) {
        if ((*section)->free)
            (*section)->free(*section);
    }
    vector_free(sections);
}
