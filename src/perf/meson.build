library_files += files(
    'data_file.c',
    'data_header.c',
    'event_names.c',
    'events.c',
    'file_identity.c',
    'order.c',
    'record.c',
    'rings.c',
    'running.c',
    'sideband.c',
    'sideband_files.c',
)
