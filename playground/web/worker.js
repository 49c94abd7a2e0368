// Runs rehearsals off the page's thread. Its first message says that it is ready.

/** @import { Question } from "./types.js" */
import init, { answer } from "./pkg/tranche_playground.js";

/** @param {() => Promise<unknown>} work */
async function reply(work) {
  try {
    postMessage({ value: await work() });
  } catch (error) {
    postMessage({ error: String(error) });
  }
}

onmessage = (/** @type {MessageEvent<Question>} */ { data: { request, options, nodeList } }) =>
  reply(async () => JSON.parse(answer(JSON.stringify(request), JSON.stringify(options), nodeList)));

reply(() => init().then(Boolean));
