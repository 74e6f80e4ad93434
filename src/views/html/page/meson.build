# The scripts share one scope, in this order.
page_parts = {
  'template': files('page.html'),
  'style': files('page.css'),
  'script': files(
    'data.js',
    'common.js',
    'flame.js',
    'functions.js',
    'latency.js',
    'timeline_rows.js',
    'timeline.js',
    'trust.js',
    'main.js',
  ),
}

foreach name, parts : page_parts
  library_files += custom_target(
    input: parts,
    output: 'page_@0@.inc'.format(name),
    command: [find_program('embed.sh'), '@INPUT@'],
    capture: true,
  )
endforeach
