/* The numbers of the fields in pprof's profile.proto, for its reader and its writer. */
#ifndef MODEL_PPROF_FIELDS_H
#define MODEL_PPROF_FIELDS_H

/* Protocol Buffers: a field starts with its number, shifted over one of these. */
#define WIRE_TYPE_BITS 3
enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
};

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_DROP_FRAMES,
    PROFILE_KEEP_FRAMES,
    PROFILE_TIME,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT,
    PROFILE_DEFAULT_SAMPLE_TYPE,
    PROFILE_DOCUMENTATION,
};

enum {
    VALUE_TYPE = 1,
    VALUE_UNIT,
};

enum {
    SAMPLE_LOCATIONS = 1,
    SAMPLE_FIGURES,
    SAMPLE_LABEL,
};

enum {
    LABEL_KEY = 1,
    LABEL_TEXT,
    LABEL_NUMBER,
};

enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_OFFSET,
    MAPPING_FILE,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
};

enum {
    LOCATION_ID = 1,
    LOCATION_MAPPING,
    LOCATION_ADDRESS,
    LOCATION_LINE,
};

enum {
    LINE_FUNCTION = 1,
    LINE_NUMBER,
};

enum {
    FUNCTION_ID = 1,
    FUNCTION_NAME,
    FUNCTION_SYSTEM_NAME,
    FUNCTION_FILE,
    FUNCTION_LINE,
};

#endif
