fuzz_files = files('emulated.c', 'entry.c', 'files.c', 'firmware.c', 'frames.c', 'names.c', 'referee.c', 'region.c', 'server.c', 'texts.c', 'wire.c')

if get_option('fuzz')
  executable('fuzz', fuzz_files, dependencies: libsonde, link_args: '-fsanitize=fuzzer')
else
  executable('replay', fuzz_files, 'replay.c', dependencies: libsonde)
endif
