// Commands that make this page again, with other options.

/** @param {string} word */
function quoteForShell(word) {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`;
}

/** The filters that the page was made with, as they were typed. */
function filterText() {
  return whole.detail.filters.map(quoteForShell).join(" ");
}

/** @param {string[]} options each as it is typed, with its value; it replaces any of its name */
function viewCommand(...options) {
  const replaced = options.map(option => option.split(" ")[0]);
  const words = whole.detail.arguments.filter((word, index, all) =>
    !replaced.includes(word.split("=")[0]) && !replaced.includes(all[index - 1]));
  const end = words.includes("--") ? words.indexOf("--") : words.length;
  const quoted = words.map(quoteForShell);

  return ["sonde view", ...quoted.slice(0, end), ...options, ...quoted.slice(end)].join(" ");
}

/**
 * @param {string} name
 * @returns {string} the option that selects this phase, and no other
 */
function phaseOption(name) {
  return `--phase ${quoteForShell(name.replace(/[*?[\\]/g, "\\$&"))}`;
}
