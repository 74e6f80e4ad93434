// The search: a part of a name, or a glob for the whole of it. Case does not matter.

/** @typedef {"*" | ((character: string) => boolean)} GlobPart */

/**
 * @param {string} set what stands between the brackets
 * @returns {GlobPart}
 */
function parseSet(set) {
  const isNegated = /^[!^]/.test(set);
  const ranges = set.slice(Number(isNegated)).match(/.-.|./g) || [];

  return character => isNegated !==
    ranges.some(range => character >= range[0] && character <= range[range.length - 1]);
}

/**
 * @param {string} glob
 * @returns {GlobPart[]}
 */
function parseGlob(glob) {
  return (glob.match(/\\.|\[[!^]?.[^\]]*\]|./g) || []).map(token => {
    if (token === "*")
      return token;
    if (token.length > 2)
      return parseSet(token.slice(1, -1));
    return character => token === "?" || character === token[token.length - 1];
  });
}

/**
 * Only the last star is ever tried again, so no glob takes long, as a regular expression might.
 * @param {GlobPart[]} parts
 * @param {string} text
 */
function globMatches(parts, text) {
  let [part, star, resume] = [0, -1, 0];

  for (let at = 0; at < text.length;) {
    const test = parts[part];
    if (test === "*")
      [star, resume] = [part++, at];
    else if (test && test(text[at]))
      [part, at] = [part + 1, at + 1];
    else if (star >= 0)
      [part, at] = [star + 1, ++resume];
    else
      return false;
  }
  return parts.slice(part).every(test => test === "*");
}

const search = {
  text: "",

  /** @type {GlobPart[]} empty unless the text may be a glob */
  glob: [],

  /** @type {Map<string, boolean>} */
  answers: new Map(),

  /** @param {string} text */
  set(text) {
    if (text.toLowerCase() === this.text)
      return;

    this.text = text.toLowerCase();
    this.glob = /[*?[]/.test(text) ? parseGlob(this.text) : [];
    this.answers.clear();
  },

  /**
   * Names have stars and brackets too, so the text is also tried as it is. As in a filter, a glob
   * may leave out a C++ function's parameters.
   * @param {string} name
   */
  finds(name) {
    return this.text !== "" && name !== "" && reach(this.answers, name, () => {
      const text = name.toLowerCase();
      return text.includes(this.text) || this.glob.length > 0 &&
        [text, text.replace(/(.)\(.*/, "$1")].some(each => globMatches(this.glob, each));
    });
  },

  /** @param {Span} span */
  findsSpan(span) {
    return this.finds(span.name) || this.finds(span.error) || this.finds(span.text);
  },

  /** @param {string} name */
  lets(name) {
    return !this.text || this.finds(name);
  },
};
