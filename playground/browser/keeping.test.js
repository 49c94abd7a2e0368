import assert from "node:assert/strict";
import { acts, choose, click, clipboard, ending, enter, paste, pick, reload, sample, settled, shows, textOf, tick, visit } from "./visit.js";

visit("what was pasted outlasts another example, a reload and a visit elsewhere", async (page) => {
  const pasted = sample("db");
  await paste(page, "#workload", pasted);

  await page.press("#example", "ArrowDown");
  await settled(page);
  assert.equal(await textOf(page, "#workload"), sample("agent"));
  await reload(page);
  await choose(page, "#example", { label: "Edited: A broken image stops at one node" });
  assert.equal(await textOf(page, "#workload"), pasted);

  await page.goto("about:blank");
  await page.goBack();
  await settled(page);
  assert.equal(await textOf(page, "#workload"), pasted);
  assert.match(await ending(page), / pods/);
});

visit("each workload keeps what was set for it, and what a restored example replaces is set aside", async (page) => {
  const tuned = `${sample("logs-rollout")}# tuned\n`;
  await paste(page, "#workload", `${sample("logs")}---\n${sample("db")}`);
  await paste(page, "#rollout", tuned);
  await enter(page, "#image", "registry.example/logs:mine");
  await click(page, '#workloads [aria-pressed="true"]');
  assert.equal(await textOf(page, "#rollout"), tuned);

  await click(page, '#workloads [aria-pressed="false"]');
  await tick(page, "#stageConfig", false);
  await click(page, '#workloads [aria-pressed="false"]');
  assert.deepEqual([await textOf(page, "#rollout"), await page.inputValue("#image")], [tuned, "registry.example/logs:mine"]);
  await click(page, '#workloads [aria-pressed="false"]');
  assert.ok(!(await page.isChecked("#stageConfig")));

  await click(page, "#restore");
  assert.match(await ending(page), /^Rolled back after 1 of 60 nodes/);
  await reload(page);
  await pick(page, "Set aside 1");
  assert.match(await textOf(page, "#rollout"), /kind: StatefulSet/);
  await click(page, '#workloads [aria-pressed="false"]');
  assert.equal(await textOf(page, "#rollout"), tuned);
});

visit("a Rollout that the page wrote follows the fleet's size, and keeps its switches", async (page) => {
  await click(page, "#own");
  await paste(page, "#workload", sample("logs"));
  await tick(page, "#preflight", false);
  assert.doesNotMatch(await textOf(page, "#rollout"), /replicas: 1%/);

  await enter(page, "#nodes", "500");

  assert.match(await textOf(page, "#rollout"), /replicas: 1%/);
  assert.ok(!(await page.isChecked("#preflight")));
});

visit("a chart outlasts a reload although its node list is too large to keep", async (page) => {
  const labels = { padding: "x".repeat(60_000) };
  const items = Array.from({ length: 100 }, (_, index) => ({ metadata: { name: `node-${index}`, labels } }));
  await page.setInputFiles("#node-list", { name: "nodes.json", mimeType: "application/json", buffer: Buffer.from(JSON.stringify({ items })) });
  await page.waitForSelector("#unsaved:visible");
  await paste(page, "#workload", sample("logs"));

  page.on("dialog", (dialog) => dialog.accept());
  await reload(page);

  assert.equal(await textOf(page, "#workload"), sample("logs"));
});

visit("a chart that is too large to keep is rehearsed, with a warning before it is lost", async (page) => {
  await paste(page, "#workload", `# ${"x".repeat(1000)}\n`.repeat(6000) + sample("logs"));
  assert.ok(await page.isVisible("#unsaved"));
  assert.match(await ending(page), /^Rolled back after 1 of 60 nodes/);

  const asked = page.waitForEvent("dialog");
  await page.close({ runBeforeUnload: true });

  assert.equal((await asked).type(), "beforeunload");
  await (await asked).dismiss();
});

visit("a link opens the same rehearsal at the same time, beside the work in that tab", async (page) => {
  const stage = (of) => of.locator("#clock, .lane p:not(.pointed), #milestones li").allTextContents();
  await pick(page, "bad-config");
  await enter(page, "#nodes", "30");
  await tick(page, "#stageConfig", false);
  await tick(page, "#preflight", false);
  await page.fill("#scrub", "10");
  await click(page, "#kill");
  await page.fill("#scrub", "45");
  await page.click("#share");
  await shows(page, "#shared", "Copied");
  const link = await clipboard(page);

  const other = await page.context().newPage();
  await other.goto(link);
  await settled(other);
  assert.deepEqual(await stage(other), await stage(page));
  assert.deepEqual(await acts(other), ["10s: node-0029 is killed"]);
  assert.ok(!(await other.isChecked("#preflight")));
  await other.close();

  await paste(page, "#workload", sample("db"));
  await page.goto(link);
  await page.waitForFunction(() => document.querySelector("#example").value === "From a link");
  await paste(page, "#workload", sample("web"));
  await page.goto(link);
  await page.waitForSelector('#example [value="Set aside 1"]', { state: "attached" });
  for (const [entry, chart] of [["bad-config", "db"], ["Set aside 1", "web"]]) {
    await pick(page, entry);
    assert.equal(await textOf(page, "#workload"), sample(chart));
  }
});

visit("no link is offered for any text of the user's", async (page) => {
  const edits = [
    () => paste(page, "#workload", `${sample("logs")}# secret\n`),
    () => paste(page, "#rollout", `${sample("logs-rollout")}# secret\n`),
    () => paste(page, "#next", sample("logs").replace("forward", "secret")),
    () => choose(page, "#change", "image").then(() => enter(page, "#image", "secret")),
  ];
  await pick(page, "bad-config");

  for (const edit of edits) {
    assert.ok(await page.isVisible("#share"));
    await edit();
    assert.ok(await page.isHidden("#share"), String(edit));
    await click(page, "#restore");
  }
});

visit("a damaged link gets a message, or the example's own settings", async (page) => {
  const site = page.url();

  await page.goto(`${site}#example=zones&fault=<b>&acts=explode.1-killNode.x&at=-4`);
  await shows(page, "#tranche .headline", "The change is applied");
  await settled(page);
  assert.equal(await page.inputValue("#fault"), "none");
  assert.deepEqual(await acts(page), []);

  await page.goto(`${site}#example=zones&nodes=1e99`);
  await shows(page, "#notice", "give between 1 and 5000 nodes");
});
