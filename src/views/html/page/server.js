// Asks `sonde view --serve` for what the page does not hold. served_page.h lists the requests.

/**
 * Fails with a sentence for the user.
 * @param {string} request
 */
async function askServer(request) {
  let reply, text;

  try {
    reply = await fetch(request);
    text = await reply.text();
  } catch (error) {
    throw new Error("The server does not answer. It may have been stopped.");
  }
  if (!reply.ok)
    throw new Error(`The server refused: ${text.trim().split("\n").join("; ")}.`);
  return JSON.parse(text);
}

/**
 * Keeps at most one request in flight. Of those that are wanted meanwhile, only the last is sent.
 * @template Reply
 */
class RequestQueue {
  /** @param {() => void} changed called when a reply has been taken, or a request has failed */
  constructor(changed) {
    this.changed = changed;
    this.isBusy = false;

    /** Why the last request failed; empty if it did not. */
    this.failure = "";

    /** @type {?{request: string, take: (reply: Reply) => void}} */
    this.wanted = null;
  }

  /**
   * Does nothing if this is what was last wanted, so a request that failed is not repeated.
   * @param {string} request
   * @param {(reply: Reply) => void} take may be called when something else is wanted already
   */
  want(request, take) {
    if (this.wanted && this.wanted.request === request)
      return;

    this.wanted = {request, take};
    if (!this.isBusy)
      this.send(this.wanted);
  }

  wantNothing() {
    this.wanted = null;
  }

  /** @param {{request: string, take: (reply: Reply) => void}} sent */
  async send(sent) {
    this.isBusy = true;
    await askServer(sent.request).then(reply => {
      this.failure = "";
      sent.take(reply);
    }, error => {
      this.failure = error.message;
    });

    this.isBusy = false;
    if (this.wanted && this.wanted.request !== sent.request)
      this.send(this.wanted);
    this.changed();
  }
}
