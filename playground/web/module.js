// The Wasm module's functions that are quick enough for the page's own thread.

/** @import { Catalogue, Result } from "./types.js" */
import { say } from "./dom.js";
import init, * as wasm from "./pkg/tranche_playground.js";

await init().catch((error) => {
  say("#notice", `The Wasm module did not load: ${error}`);
  throw error;
});

/** @type {Catalogue} */
export const catalogue = JSON.parse(wasm.catalogue());

/** @type {(rollout: string, name: string, on: boolean) => Result<string>} */
export const setSwitch = (rollout, name, on) => JSON.parse(wasm.setSwitch(rollout, name, on));

/**
 * Refuses a file that is too large, without reading it.
 * @param {File} file
 * @param {string} field
 * @param {number} limit
 * @param {(bytes: Uint8Array) => string} convert
 * @returns {Promise<Result<string>>}
 */
async function read(file, field, limit, convert) {
  const refusal = (/** @type {string} */ why) => ({ Err: { field, line: null, message: `${file.name}: ${why}` } });
  if (file.size > limit) return refusal(`it is larger than ${limit / 2 ** 20} MiB`);
  const bytes = await file.arrayBuffer().catch(() => null);
  if (!bytes) return refusal("it cannot be read");
  /** @type {Result<string>} */
  const result = JSON.parse(convert(new Uint8Array(bytes)));
  return "Err" in result ? refusal(result.Err.message) : result;
}

/** @type {(file: File, field: string) => Promise<Result<string>>} */
export const readManifest = (file, field) => read(file, field, catalogue.largestManifest, wasm.decode);

/** @param {File} file */
export const readNodeList = (file) => read(file, "fleet", catalogue.largestNodeList, wasm.abridgeNodes);
