// Commands that make this page again, with other options.

/** @param {string} word */
function quoteForShell(word) {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`;
}

/**
 * The filters that the page was made with, as they were typed.
 * @param {string[]} narrower options that take the place of any of their names
 */
function filterText(...narrower) {
  return [...withoutOptions(whole.detail.filters, narrower).map(quoteForShell), ...narrower]
    .join(" ");
}

/**
 * @param {string[]} words of a command line
 * @param {string[]} options each as it is typed, with its value
 * @returns {string[]} the words, less the options of the same names
 */
function withoutOptions(words, options) {
  const names = options.map(option => option.split(" ")[0]);

  return words.filter((word, index) =>
    !names.includes(word.split("=")[0]) && !names.includes(words[index - 1]));
}

/** @param {string[]} options each replaces any of its name */
function viewCommand(...options) {
  const words = withoutOptions(whole.detail.arguments, options);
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
