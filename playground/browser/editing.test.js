import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { choose, click, clipboard, drop, ending, enter, paste, pick, sample, settled, shows, textOf, tick, visit } from "./visit.js";

const ARGO = "apiVersion: argoproj.io/v1alpha1\nkind: Rollout\nmetadata: {name: shop}\nspec: {replicas: 3}\n";
const PREAMBLE = "NAME: logs\nLAST DEPLOYED: Mon Jan  5 10:00:00 2026\nSTATUS: pending-install\nREVISION: 1\nHOOKS:\nMANIFEST:\n";
const CHART = [PREAMBLE, sample("web"), ARGO, sample("logs")].join("---\n");

const node = (name, labels = {}, spec = {}) => ({
  metadata: { name, labels },
  spec,
  status: { conditions: [{ type: "Ready", status: "True" }] },
});

visit("a pasted chart gets a Rollout, with which a bad config stops at one node", async (page) => {
  await click(page, "#own");
  assert.ok(await page.isHidden("#stage"));
  await paste(page, "#workload", CHART);
  assert.deepEqual(await page.locator("#workloads button").allTextContents(), ["DaemonSet logs", "Deployment web"]);

  await choose(page, "#change", "rendering");
  assert.equal(await textOf(page, "#next"), CHART);
  await paste(page, "#next", CHART.replace("= forward", "= froward"));
  await page.click("#watch");
  await shows(page, "#tranche .headline", "Rolled back after 1 of 60 nodes");
  await page.click("#copy");
  await shows(page, "#copied", "Copied");

  const copied = await clipboard(page);
  assert.match(copied, /kind: DaemonSet, name: "logs"}\n {2}stageConfig:\n {4}activation: NextRelease/);
  assert.equal(copied, await textOf(page, "#rollout"));
  assert.ok(await page.isHidden("#share"));

  await tick(page, "#stageConfig", false);
  assert.match(await page.textContent("#remarks"), /ConfigMap is not staged/);
});

visit("a chart pasted over the sample gets a Rollout, but the user's own is never replaced unasked", async (page) => {
  await paste(page, "#workload", sample("logs"));
  assert.match(await textOf(page, "#rollout"), /name: "logs"/);
  assert.equal(await page.textContent("#notice"), "");

  const own = sample("logs-rollout");
  await paste(page, "#rollout", own);
  await paste(page, "#workload", sample("web"));
  assert.match(await page.textContent("#notice"), /pick one of its workloads\. The rehearsal below is out of date/);
  assert.ok(await page.locator("#stage").evaluate((stage) => stage.inert));
  assert.ok(await page.isDisabled("#copy"));
  assert.equal(await textOf(page, "#rollout"), own);

  await click(page, "#workloads button");
  assert.match(await ending(page), / pods/);
  await page.press("#rollout .cm-content", "Control+z");
  assert.equal(await textOf(page, "#rollout"), own);
});

visit("a mistake far down a chart is marked on its line, and can be undone", async (page) => {
  const bad = "# filler\n".repeat(560) + sample("logs").replace("image: registry.example/logs:1", "image: [logs]");

  await paste(page, "#workload", bad);
  assert.match(await page.textContent("#workload-problem"), /^line 585: .*spec\.template\.spec\.containers\[0\]\.image/);
  await page.click("#notice button");
  assert.equal((await page.locator("#workload .cm-lintRange-error").allTextContents()).join(""), "image: [logs]");
  await page.locator("#workload .cm-lineNumbers").getByText("585", { exact: true }).waitFor();

  await page.keyboard.press("Control+z");
  await settled(page);
  assert.equal(await textOf(page, "#workload"), sample("agent"));
  assert.equal(await page.textContent("#notice"), "");
});

visit("a Rollout that a cluster would refuse stays in the editor, and cannot be copied", async (page) => {
  const bad = sample("soak").replace("20%", "150%");

  await paste(page, "#rollout", bad);

  assert.match(await page.textContent("#rollout-problem"), /^line 15: .*steps\[1\]\.replicas/);
  assert.equal(await textOf(page, "#rollout"), bad);
  assert.ok(await page.isDisabled("#copy"));
});

visit("markup in a name, an image or a zone stays text", async (page) => {
  const markup = '<i id="pasted">x</i>';
  const buffer = Buffer.from(JSON.stringify({ items: [node("one", { "topology.kubernetes.io/zone": markup })] }));

  await page.setInputFiles("#node-list", { name: `${markup}.json`.replaceAll("/", ""), mimeType: "application/json", buffer });
  await shows(page, "#unload", '<i id="pasted">');
  await enter(page, "#image", markup);
  await page.press("#native canvas", "ArrowRight");

  assert.ok((await page.textContent("#applied")).includes(markup));
  assert.ok((await page.textContent("#native .pointed")).includes(markup));
  assert.ok((await page.getAttribute("#native canvas", "aria-label")).includes(markup));
  assert.equal(await page.locator("#pasted").count(), 0);
});

visit("a dropped Rollout is rehearsed and can be copied, unless it is too large", async (page) => {
  const tuned = sample("soak").replace("replicas: 1\n", "replicas: 4\n");

  await drop(page, "#rollout", `\ufeff${tuned}`);
  await shows(page, "#tranche .totals", "without a ready pod: 4.");
  await drop(page, "#rollout", "#".repeat(8 * 2 ** 20 + 1));
  await shows(page, "#rollout-problem", "larger than 8 MiB");
  await page.click("#copy");
  await shows(page, "#copied", "Copied");

  assert.equal(await clipboard(page), tuned);
});

visit("a node list with a BOM outlasts its file, and the nodes that do not fit are counted", async (page) => {
  const folder = mkdtempSync(join(tmpdir(), "nodes-"));
  const items = [node("one"), node("two"), node("gpu", {}, { taints: [{ key: "gpu", effect: "NoSchedule" }] })];
  writeFileSync(join(folder, "nodes.json"), `\ufeff${JSON.stringify({ items })}`);

  await page.setInputFiles("#node-list", join(folder, "nodes.json"));
  await shows(page, "#remarks", "1 of 3 nodes, such as gpu");
  rmSync(folder, { recursive: true });
  await choose(page, "#fault", "none");
  assert.match(await ending(page), /^Reached 2 of 2 nodes/);

  await click(page, "#unload");
  assert.match(await ending(page), /^Reached 60 of 60 nodes/);
});

visit("a problem in one draft does not stand above the rehearsal of another", async (page) => {
  await paste(page, "#rollout", "steps: [");
  await pick(page, "zones");
  await pick(page, "broken-image");

  assert.match(await page.textContent("#notice"), /^Problem in the Rollout/);
  assert.ok(await page.isHidden("#stage"));
});
