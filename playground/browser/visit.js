// What the browser tests share: a served page, and the things that a user does to it.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, test } from "node:test";
import { serve } from "../server.js";
import { launch } from "./chromium.js";

let browser, site;

before(async () => {
  site = await serve(0);
  browser = await launch();
});

after(async () => {
  site?.server.close();
  await browser?.close();
});

export const sample = (name) => readFileSync(new URL(`../samples/${name}.yaml`, import.meta.url), "utf8");
export const settled = (page) => page.waitForSelector('main[aria-busy="false"]');
export const shows = (page, selector, text) => page.locator(selector, { hasText: text }).waitFor();
export const clipboard = (page) => page.evaluate(() => navigator.clipboard.readText());
export const acts = (page) => page.locator("#milestones .act").allTextContents();

/** A visit that must raise no error, and ask for nothing but the page's own files. */
export function visit(name, story, device = {}) {
  test(name, async () => {
    const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"], ...device });
    context.setDefaultTimeout(120_000);
    const faults = [];
    context.on("weberror", (error) => faults.push(error.error().message));
    context.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    context.on("request", (request) => {
      if (!request.url().startsWith(site.url) || request.url().includes("?") || request.method() !== "GET") faults.push(request.url());
    });
    try {
      const page = await context.newPage();
      await page.goto(site.url);
      await settled(page);
      await story(page);
      assert.deepEqual(faults, []);
    } finally {
      await context.close();
    }
  });
}

/** One of the page's methods, and the wait for the rehearsal that follows. */
const andSettle = (method) => async (page, ...parameters) => {
  await page[method](...parameters);
  await settled(page);
};
export const [click, choose, enter, tick, reload] = ["click", "selectOption", "fill", "setChecked", "reload"].map(andSettle);
export const pick = (page, entry) => choose(page, "#example", entry);

/** Replaces all the text of an editor. */
export async function paste(page, editor, text) {
  await page.evaluate((contents) => navigator.clipboard.writeText(contents), text);
  await page.press(`${editor} .cm-content`, "Control+a");
  await page.keyboard.press("Control+v");
  await settled(page);
}

/** An editor draws only the lines in view, so its text is read by copying it. */
export async function textOf(page, editor) {
  await page.evaluate(() => navigator.clipboard.writeText(""));
  await page.press(`${editor} .cm-content`, "Control+a");
  await page.keyboard.press("Control+c");
  return clipboard(page);
}

export async function drop(page, editor, contents) {
  const dataTransfer = await page.evaluateHandle((text) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([text], "dropped.yaml"));
    return transfer;
  }, contents);
  await page.dispatchEvent(`${editor} .cm-content`, "drop", { dataTransfer });
}

/** The Tranche lane's headline at the end of the recording. */
export async function ending(page) {
  await page.press("#scrub", "End");
  return page.textContent("#tranche .headline");
}
