// The page's side of the worker.

/** @import { Answer, Question } from "./types.js" */

/**
 * @param {Worker} worker
 * @returns {Promise<any>}
 */
function nextReply(worker) {
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }) => ("error" in data ? reject(new Error(data.error)) : resolve(data.value));
    worker.onerror = () => reject(new Error("the Wasm module did not load"));
  });
}

function hire() {
  const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  return { worker, ready: nextReply(worker), idle: true };
}

let current = hire();

/**
 * A large fleet can take many seconds, so a new question replaces a worker that is busy or has
 * failed. The question that it had is never answered.
 * @param {Question} question
 * @returns {Promise<Answer>}
 */
export async function ask(question) {
  if (!current.idle) {
    current.worker.terminate();
    current = hire();
  }
  const hired = current;
  hired.idle = false;
  await hired.ready;
  hired.worker.postMessage(question);
  const answer = await nextReply(hired.worker);
  hired.idle = true;
  return answer;
}
