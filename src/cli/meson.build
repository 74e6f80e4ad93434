cli_files = files(
    'annotate.c',
    'archive.c',
    'callers.c',
    'command.c',
    'console.c',
    'diff.c',
    'diff_side.c',
    'dump.c',
    'export.c',
    'import.c',
    'info.c',
    'main.c',
    'push.c',
    'pushed_profile.c',
    'reading.c',
    'replay.c',
    'report.c',
    'slowest.c',
    'tree.c',
    'view.c',
    'view_before.c',
    'view_extras.c',
    'view_heading.c',
    'view_parts.c',
    'view_serve.c',
    'waits.c',
    'writing.c',
)

if get_option('capture')
  cli_files += files(
    'automatic.c',
    'background.c',
    'bench.c',
    'capturing.c',
    'cc.c',
    'compiler_names.c',
    'control.c',
    'diff_recording.c',
    'digest.c',
    'doctor.c',
    'period_files.c',
    'record.c',
    'top.c',
  )
  stand_in_files += files('absent.c')
else
  cli_files += files('absent.c')
endif

if is_static
  cli_files += files('static_libc.c')
endif
