// A tab that is only text, tables and links, and is drawn anew when its figures change.

/** @implements {View} */
class SheetView {
  /**
   * @param {string} id of the element that it fills
   * @param {string} keys
   * @param {() => Node[]} compose
   */
  constructor(id, keys, compose) {
    this.id = id;
    this.keys = keys;
    this.compose = compose;
    this.actions = {Enter: () => clickPointed()};
    this.hasChanged = watcher();
  }

  draw() {
    if (this.hasChanged(shown, scope.note, search.text, state.measure))
      byId(this.id).replaceChildren(...this.compose());
  }
}
