library_files += files(
  'batcher.c',
  'catalog.c',
  'event.c',
  'exit_status.c',
  'interrupt.c',
  'periods.c',
  'stage.c',
  'stream.c',
  'tee.c',
)
