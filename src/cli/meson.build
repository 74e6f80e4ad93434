cli_files = files(
    'annotate.c',
    'archive.c',
    'callers.c',
    'command.c',
    'console.c',
    'diff.c',
    'dump.c',
    'export.c',
    'import.c',
    'info.c',
    'main.c',
    'reading.c',
    'replay.c',
    'report.c',
    'tree.c',
    'view.c',
    'writing.c',
)

if get_option('capture')
  cli_files += files(
    'background.c',
    'bench.c',
    'capturing.c',
    'cc.c',
    'control.c',
    'doctor.c',
    'record.c',
    'top.c',
  )
else
  cli_files += files('absent.c')
endif
