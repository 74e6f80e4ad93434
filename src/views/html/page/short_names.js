// C++ names without their template arguments and parameters, for where a long one does not fit.

const LONGEST_WHOLE_NAME = 48;

/** Deeper nesting than this stays as it is, so that no name takes long. */
const MOST_NAME_LEVELS = 32;

/** @type {Map<string, string>} */
const shortNames = new Map();

/**
 * Replaces the innermost pairs of brackets with a control character, which no printable name has,
 * until none is left.
 * @param {string} name
 * @param {RegExp} innermost matches the character before such a pair, and the pair
 * @param {string} replacement
 */
function collapseBrackets(name, innermost, replacement) {
  for (let level = 0; level < MOST_NAME_LEVELS && name.search(innermost) >= 0; level++)
    name = name.replace(innermost, "$1\0");
  return name.split("\0").join(replacement);
}

/** @param {string} name a printable one */
function shortName(name) {
  return name.length <= LONGEST_WHOLE_NAME ? name : reach(shortNames, name, () => {
    const plain = collapseBrackets(name, /([\w\]])<[^<>]*>/g, "<…>");
    return plain.length <= LONGEST_WHOLE_NAME ? plain :
      collapseBrackets(plain, /([\w\])>])\([^()]+\)/g, "(…)");
  });
}
