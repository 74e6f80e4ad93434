// The flame graph's frames. They are worked out as they come into sight, so size costs little.

const SMALL_PATHS = -1; // in place of a function: the callees that the page had no room for
const NO_FUNCTION = -2;

/**
 * A node of a thread's call tree, whose root stands for the thread.
 * @typedef {{id: number, total: number, self: number, parent: ?CallPath, children: CallPath[]}}
 *     CallPath
 */

/**
 * A frame stands for some call paths, each with the amount that it brings.
 * @typedef {object} Frame
 * @property {number} id
 * @property {string} name
 * @property {number} value
 * @property {?Frame} parent
 * @property {[CallPath, number][]} members
 * @property {Frame[]} [children]
 */

/**
 * @param {Detail["threads"][number]} thread
 * @returns {CallPath[]} all its nodes, depth first
 */
function readPaths({paths, total}) {
  /** @type {CallPath[]} */
  const nodes = [{id: NO_FUNCTION, total, self: 0, parent: null, children: []}];
  const stack = [nodes[0]];

  for (let i = 0; i < paths.length; i += 4) {
    const parent = stack[paths[i] - 1];
    const node = {id: paths[i + 1], total: paths[i + 2], self: paths[i + 3], parent, children: []};
    parent.children.push(node);
    nodes.push(node);
    stack[paths[i]] = node;
  }
  for (const parent of nodes.slice()) {
    const rest = parent.children.reduce((left, node) => left - node.total,
      parent.total - parent.self);
    if (rest > 0) {
      const node = {id: SMALL_PATHS, total: rest, self: rest, parent, children: []};
      parent.children.push(node);
      nodes.push(node);
    }
  }
  return nodes;
}

/**
 * Upright, a frame's children are its callees. Inverted, the first are the functions in which time
 * was spent, and theirs are their callers.
 * @param {Frame} frame
 * @param {boolean} isInverted
 */
function childrenOf(frame, isInverted) {
  if (frame.children)
    return frame.children;

  /** @type {Map<number, Frame>} */
  const byFunction = new Map();
  const add = (/** @type {CallPath} */ path, /** @type {number} */ value) => {
    const name = path.id === SMALL_PATHS ? "[small paths]" : shown.names[path.id];
    const child = byFunction.get(path.id) ||
      {id: path.id, name, value: 0, parent: frame, members: []};
    child.value += value;
    child.members.push([path, value]);
    byFunction.set(path.id, child);
  };

  for (const [path, value] of frame.members) {
    if (!isInverted)
      path.children.forEach(child => add(child, child.total));
    else if (frame.id === NO_FUNCTION)
      add(path, value);
    else if (path.parent && path.parent.parent)
      add(path.parent, value);
  }
  frame.children = [...byFunction.values()].sort((a, b) => b.value - a.value);
  return frame.children;
}

/**
 * The amount in or under the functions that the search finds, counting each path once.
 * @param {CallPath[]} roots
 */
function matchedAmount(roots) {
  const pending = roots.slice();
  let amount = 0;

  for (let path = pending.pop(); path; path = pending.pop()) {
    if (path.id >= 0 && search.finds(shown.names[path.id]))
      amount += path.total;
    else
      path.children.forEach(child => pending.push(child));
  }
  return amount;
}

/**
 * Tells a frame from its siblings, in the address.
 * @param {Frame} frame
 */
function frameStep({id, name}) {
  return id >= 0 ? shown.reference(id) : printable(name);
}

/** @param {Frame} frame */
function framePath(frame) {
  const steps = [];

  for (let each = frame; each.parent; each = each.parent)
    steps.push(frameStep(each));
  return steps.reverse().join("\n");
}

/**
 * Follows a path as far as it leads, as another profile may lack its end.
 * @param {Frame} root
 * @param {string} path
 * @param {boolean} isInverted
 */
function frameAt(root, path, isInverted) {
  let frame = root;

  for (const step of path ? path.split("\n") : []) {
    const child = childrenOf(frame, isInverted).find(each => frameStep(each) === step);
    if (!child)
      break;
    frame = child;
  }
  return frame;
}
