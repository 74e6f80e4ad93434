# This code runs inside other people's programs, with glibc or musl. So it takes none of the
# build's hardening or sanitizers, and on x86-64 it leaves the vector registers alone.
probe_arguments = [
  '-fno-sanitize=all',
  '-fno-stack-protector',
  '-fno-builtin',
  '-fno-lto',
  '-fno-profile-arcs',
  '-U_FORTIFY_SOURCE',
  '-U_FILE_OFFSET_BITS',
  '-O2',
]
probe_arguments += compiler.get_supported_arguments('-fno-tree-loop-distribute-patterns')
if host_machine.cpu_family() == 'x86_64'
  probe_arguments += '-mgeneral-regs-only'
elif host_machine.cpu_family() == 'aarch64'
  # A program may reserve x18. It keeps its branch protection only if every object has it.
  probe_arguments += '-ffixed-x18'
  if compiler.get_define('__ARM_FEATURE_BTI_DEFAULT') == ''
    probe_arguments += compiler.get_supported_arguments('-mbranch-protection=bti')
  endif

  # An older libgcc has no such routines.
  probe_arguments += compiler.get_supported_arguments('-mno-outline-atomics')
endif

runtime_files = files(
  'core/whole.c',
  'hooks/early.c',
  'hooks/generic.c',
  'hooks/sleds.c',
  'linux/dynamic.c',
  'linux/filters.c',
  'linux/guard.c',
  'linux/libc.c',
  'linux/mapping.c',
  'linux/modules.c',
  'linux/paths.c',
  'linux/process.c',
  'linux/raw_forks.c',
  'linux/runtime.c',
  'linux/spares.c',
  'linux/stubs.c',
  'linux/system.c',
  'linux/threads.c',
  'linux/trials.c',
  'linux/waiting.c',
)
if host_machine.cpu_family() in ['aarch64', 'x86_64']
  runtime_files += files('hooks' / host_machine.cpu_family() + '.S')
endif

static_library(
  'sonde-probe',
  runtime_files,
  'hooks/module.c',
  'hooks/note.c',
  'linux/linked.c',
  'linux/wrap_context.c',
  'linux/wrap_filters.c',
  'linux/wrap_signal_stack.c',
  c_args: probe_arguments,
  include_directories: public_includes,
  pic: true,
  install: true,
  install_dir: probe_library_dir,
)

# Naming no C library lets it load under either. Lazy binding would clobber registers in a hook.
preload = shared_module(
  'sonde-preload',
  runtime_files,
  'linux/importers.c',
  'linux/patcher.c',
  'linux/preload.c',
  c_args: probe_arguments + '-DSONDE_PRELOAD',
  link_args: ['-fno-sanitize=all', '-nostdlib', '-Wl,-z,now', '-Wl,-Bsymbolic-functions', '-lgcc'],
  include_directories: public_includes,
  install: true,
  install_dir: probe_library_dir,
)

# AddressSanitizer refuses to start unless the first library's name holds its own. Loaded through
# this link, ours passes, and the program's sanitizer options can stay as they are.
preload_link = 'sonde-before-libasan.so'
custom_target(
  output: preload_link,
  command: ['ln', '-sf', 'libsonde-preload.so', '@OUTPUT@'],
  depends: preload,
  build_by_default: true,
)
install_symlink(preload_link, pointing_to: 'libsonde-preload.so', install_dir: probe_library_dir)

# The recorder loads this itself, at any address, and applies only relative relocations.
if host_machine.cpu_family() in ['aarch64', 'x86_64']
  shared_module(
    'sonde-agent',
    'agent/events.c',
    'agent/memory.c',
    'agent/system.c',
    'agent/taps.c',
    'agent/threads.c',
    'agent/values.c',
    'agent' / host_machine.cpu_family() + '.S',
    'core/whole.c',
    name_prefix: '',
    c_args: probe_arguments + ['-ffreestanding', '-mgeneral-regs-only'],
    link_args: ['-fno-sanitize=all', '-nostdlib', '-Wl,--no-undefined', '-Wl,-Bsymbolic'],
    include_directories: public_includes,
    install: true,
    install_dir: probe_library_dir,
  )
endif

# QEMU loads this. It names no C library either, so a static build's serves any distribution.
shared_module(
  'sonde-qemu',
  files(
    'qemu/faults.c',
    'qemu/plugin.c',
    'qemu/rings.c',
    'qemu/table.c',
    'qemu/tasks.c',
    'qemu/version.c',
  ),
  c_args: probe_arguments,
  link_args: ['-fno-sanitize=all', '-nostdlib', '-lgcc'],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: probe_library_dir,
)

host_library = static_library(
  'sonde-host',
  'host/host.c',
  c_args: probe_arguments,
  include_directories: public_includes,
  pic: true,
  install: true,
)

foreach folder : ['core', 'enclave', 'firmware', 'hooks', 'host', 'linux', 'mach', 'ports']
  install_subdir(folder, install_dir: probe_source_dir)
endforeach
