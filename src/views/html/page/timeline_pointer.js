// What the mouse does on the timeline.

const CLICK_SLACK = 4;

/** @param {TimelineView} view */
function listenToPointer(view) {
  const {painter} = view;
  const {canvas, scroller} = painter;
  /** @type {?{x: number, y: number, start: number, top: number, selects: boolean}} */
  let grip = null;
  let hasMoved = false;

  canvas.onpointerdown = ({offsetX: x, offsetY: y, shiftKey, pointerId, button}) => {
    if (button)
      return;
    grip = {x, y, start: painter.start, top: scroller.scrollTop,
      selects: shiftKey || y < TIMELINE_AXIS};
    hasMoved = false;
    canvas.setPointerCapture(pointerId);
  };

  canvas.onpointermove = event => {
    const {offsetX: x, offsetY: y} = event;

    canvas.style.cursor = event.shiftKey || y < TIMELINE_AXIS ? "col-resize" : "";
    hasMoved = hasMoved || grip !== null && Math.hypot(x - grip.x, y - grip.y) >= CLICK_SLACK;
    if (!grip) {
      view.describe(view.spanAt(x, y), event);
    } else if (hasMoved && grip.selects) {
      const [start, end] = [grip.x, x].sort((a, b) => a - b)
        .map(each => clamp(painter.timeAt(each), 0, timelineLength()));
      view.draft = start < end ? {start, end} : null;
      view.paint();
      describe({title: formatAmount(end - start, view.timeline.unit), lines: []}, event);
    } else if (hasMoved) {
      describe(null);
      scroller.scrollTop = grip.top + grip.y - y;
      view.show(grip.start + (grip.x - x) * painter.length / painter.width, painter.length);
    }
  };

  canvas.onpointerup = canvas.onpointercancel = event => {
    const {draft} = view;
    const isClick = grip && !hasMoved && event.type === "pointerup";

    grip = view.draft = null;
    if (draft)
      view.select(roundStretch(view.timeline, draft));
    else if (isClick)
      view.choose(view.spanAt(event.offsetX, event.offsetY));
  };

  canvas.onpointerleave = () => {
    if (canvas.offsetParent)
      view.describe(null);
  };
  canvas.ondblclick = () => view.fit(view.chosen);
  canvas.addEventListener("wheel", event => {
    const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
    if (event.ctrlKey || event.metaKey)
      view.zoom(2 ** clamp(event.deltaY / 100, -0.6, 0.6), painter.timeAt(event.offsetX));
    else if (Math.abs(sideways) >= Math.abs(event.deltaY))
      view.show(painter.start + sideways * painter.length / painter.width, painter.length);
    else
      return;
    event.preventDefault();
  }, {passive: false});
}
