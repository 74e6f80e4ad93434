// Fetches the spans that the page has merged, for the time and the tracks that are in view.

/** A request covers this much of the view's length on each side too, so a short pan needs none. */
const ZOOM_MARGIN = 0.25;
const MOST_PIXELS = 16384;

/** @typedef {Stretch & {pixels: number, first: number, last: number}} Sight */

class TimelineZooms {
  /**
   * @param {TimelineData} timeline
   * @param {(fine: ?FineSpans) => void} lay puts spans over the page's own
   * @param {() => void} paint
   */
  constructor(timeline, lay, paint) {
    this.timeline = timeline;
    this.lay = lay;

    /** @type {RequestQueue<{timeline: TimelineData, names: string[]}>} */
    this.requests = new RequestQueue(paint);
    /** @type {?Sight} what is in view */
    this.sight = null;
    /** @type {?Sight} what the spans that have been laid were asked for */
    this.held = null;
  }

  /** @param {Sight} sight */
  static pixelOf({start, end, pixels}) {
    return Math.floor((end - start) / pixels);
  }

  /**
   * @param {?Sight} outer
   * @param {?Sight} inner
   */
  static covers(outer, inner) {
    return outer && inner && outer.start <= inner.start && outer.end >= inner.end &&
      outer.first <= inner.first && outer.last >= inner.last;
  }

  /** @param {Sight} sight */
  follow(sight) {
    const {merged_below: merged, texts_from: textless} = this.timeline;
    const {pixelOf, covers} = TimelineZooms;
    const pixel = pixelOf(sight);
    const isEnough = this.held && covers(this.held, sight) && pixelOf(this.held) <= pixel * 1.1;

    this.sight = sight;
    if (isEnough) {
      this.requests.wantNothing();
    } else if (pixel < Math.max(merged, textless) && sight.first <= sight.last) {
      this.ask(sight);
    } else {
      this.requests.wantNothing();
      if (this.held)
        this.lay(this.held = null);
    }
  }

  /** @param {Sight} sight */
  ask({start, end, pixels, first, last}) {
    const margin = (end - start) * ZOOM_MARGIN;
    const [from, to] = [Math.max(Math.floor(start - margin), 0), Math.ceil(end + margin)];
    const wider = Math.min(Math.ceil(pixels * (to - from) / (end - start)), MOST_PIXELS);
    const asked = {start: from, end: to, pixels: wider, first, last};

    this.requests.want(`timeline?from=${from}&to=${to}&pixels=${wider}&first_track=${first}` +
      `&tracks=${last - first + 1}`, reply => {
      if (!TimelineZooms.covers(asked, this.sight))
        return;

      const names = whole.names.slice(0, whole.rows.length).concat(reply.names.map(printable));
      const tracks = new Map(reply.timeline.tracks.slice(first, last + 1)
        .map((data, index) => [first + index, readLanes(data, first + index, names)]));
      const {resolution} = reply.timeline;
      const isMerged = [...tracks.values()].some(lanes => lanes[LANE.frames].some(spans =>
        spans.some(span => span.count > 1 || span.end - span.start < resolution)));

      this.held = asked;
      this.lay({start: from, end: to, tracks, resolution: isMerged ? resolution : 0});
    });
  }
}
