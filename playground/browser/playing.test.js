import assert from "node:assert/strict";
import { acts, choose, click, ending, enter, paste, pick, sample, settled, shows, tick, visit } from "./visit.js";

visit("by keyboard alone, Play shows a broken image stop at one node", async (page) => {
  for (const key of [...Array(7).fill("Tab"), "Enter"]) await page.keyboard.press(key);

  await shows(page, "#native .headline", "60 have no ready pod");
  assert.match(await page.textContent("#tranche .headline"), /Rolled back after 1 of 60 nodes/);
  assert.equal(
    await page.getAttribute("#tranche canvas", "aria-label"),
    "zone a: 20 old version; zone b: 20 old version; zone c: 20 old version",
  );
  assert.match(await page.textContent("#edits"), /- RollingUpdate\+ OnDelete/);
});

visit("playing stops at a gate, and an approval opens it", async (page) => {
  await pick(page, "zones");
  assert.ok(await page.isDisabled("#approve"));

  await page.click("#play");
  await page.click("#approve");
  await settled(page);
  await page.press("#scrub", "End");

  assert.equal(await page.textContent("#tranche .headline"), "Step 2 waits for your approval: 20 of 60 nodes updated.");
  assert.equal(await page.textContent("#tranche .census"), "40 old version, 20 new version");
});

visit("stepping moves between changes, and mishaps reach both fleets", async (page) => {
  await page.click("#forward");
  assert.notEqual(await page.textContent("#clock"), "0s");
  await page.click("#back");
  assert.equal(await page.textContent("#clock"), "0s");

  for (const button of ["#kill", "#burst"]) {
    await page.click(button);
    await settled(page);
  }
  await page.press("#scrub", "End");

  assert.match(await page.textContent("#tranche .census"), /1 node down/);
  assert.match(await page.textContent("#native .headline"), /of 66 nodes/);
});

visit("an action counts once, where it was made, even while the page is working", async (page) => {
  await page.fill("#scrub", "20");
  await page.evaluate(() => ["#kill", "#kill", "#burst"].forEach((button) => document.querySelector(button).click()));
  await settled(page);
  await page.fill("#scrub", "5");
  await click(page, "#kill");

  assert.deepEqual(await acts(page), [
    "5s: node-0059 is killed",
    "20s: node-0058 is killed",
    "20s: node-0057 is killed",
    "20s: 6 nodes join",
  ]);
  await click(page, "#reset");
  assert.deepEqual(await acts(page), []);
});

visit("an action just after picking an example is the only one in it", async (page) => {
  await page.fill("#scrub", "20");
  await click(page, "#burst");

  await page.evaluate(() => {
    Object.assign(document.querySelector("#example"), { value: "zones" }).dispatchEvent(new Event("change"));
    document.querySelector("#kill").click();
  });
  await settled(page);

  assert.deepEqual(await acts(page), ["0s: node-0059 is killed"]);
});

visit("at a gate, a mishap leaves the clock standing and two presses approve once", async (page) => {
  await pick(page, "zones");
  await page.click("#play");
  await page.waitForSelector("#approve:enabled");
  const gate = await page.textContent("#clock");

  await click(page, "#kill");
  assert.equal(await page.textContent("#play"), "Play");
  assert.equal(await page.textContent("#clock"), gate);
  await page.evaluate(() => [1, 2].forEach(() => document.querySelector("#approve").click()));
  await settled(page);

  assert.deepEqual(await acts(page), [`${gate}: node-0059 is killed`, `${gate}: step 1 is approved`]);
});

visit("an earlier approval takes back the later ones, which were for other gates", async (page) => {
  await pick(page, "zones");
  await ending(page);
  await click(page, "#approve");

  await page.fill("#scrub", "30");
  await click(page, "#approve");

  assert.deepEqual(await acts(page), ["30s: step 1 is approved"]);
});

visit("Play waits for the example that was just picked", async (page) => {
  const whileWorking = await page.evaluate(() => {
    Object.assign(document.querySelector("#example"), { value: "zones" }).dispatchEvent(new Event("change"));
    for (const button of ["#forward", "#play"]) document.querySelector(button).click();
    return ["#clock", "#play"].map((it) => document.querySelector(it).textContent);
  });

  assert.deepEqual(whileWorking, ["0s", "Play"]);
  await shows(page, "#tranche .headline", "Step 1 waits for your approval");
});

visit("an example's burst outlasts an edit that is undone", async (page) => {
  await pick(page, "burst");

  await page.press("#rollout .cm-content", "#");
  await page.keyboard.press("Control+z");
  await settled(page);

  assert.match(await page.textContent("#story"), /^Six nodes join/);
  assert.deepEqual(await acts(page), ["1m: 6 nodes join"]);
});

visit("an action past the limit is refused, and those before it stay", async (page) => {
  await page.evaluate(() => Array.from({ length: 6 }, () => document.querySelector("#burst").click()));
  await settled(page);

  assert.match(await page.textContent("#notice"), /^That was not done: .* 5 may scale up/);
  assert.equal((await acts(page)).length, 5);
});

visit("a node is named by pointing or by the arrow keys", async (page) => {
  await ending(page);

  await page.hover("#native canvas", { position: { x: 10, y: 28 } });
  assert.equal(await page.textContent("#native .pointed"), "node-0000, zone a: failing");
  await page.hover("#tranche canvas", { position: { x: 10, y: 28 } });
  assert.equal(await page.textContent("#tranche .pointed"), "node-0000, zone a: old version");
  await page.press("#tranche canvas", "ArrowRight");
  assert.equal(await page.textContent("#tranche .pointed"), "node-0003, zone a: old version");
});

for (const [example, protection, withIt, without] of [
  ["bad-config", "#stageConfig", /^Rolled back after 1 of 60 nodes\. All have/, /reached 60 of 60 nodes\. 60 have no/],
  ["burst", "#pinning", /^Rolled back after 1 of 66 nodes/, /^Rolled back after 7 of 66 nodes/],
  ["mistyped-image", "#preflight", /^Rolled back after 0 of 60 nodes/, /^Rolled back after 1 of 60 nodes/],
]) {
  visit(`the example ${example} shows what its switch prevents`, async (page) => {
    await pick(page, example);
    assert.match(await ending(page), withIt);
    await tick(page, protection, false);
    assert.match(await ending(page), without);
    await tick(page, protection, true);
    assert.match(await ending(page), withIt);
  });
}

visit("a phone of 320 px has the controls beside the map, and they keep their places", async (page) => {
  const places = () => page.locator(".transport button").evaluateAll((all) => all.map((it) => [it.offsetLeft, it.offsetTop]));
  await pick(page, "zones");
  const before = await places();

  await page.tap("#play");
  assert.deepEqual(await places(), before);
  await page.waitForSelector("#approve:enabled");
  assert.deepEqual(await places(), before);
  for (const lane of ["#tranche", "#native"]) {
    await page.locator(`${lane} canvas`).evaluate((map) => map.scrollIntoView({ block: "end" }));
    const [controls, map] = await Promise.all([".transport", `${lane} canvas`].map((it) => page.locator(it).boundingBox()));
    assert.ok(controls.y >= 0 && controls.y + controls.height <= map.y, `${lane}: ${JSON.stringify([controls, map])}`);
  }
  const maps = await Promise.all(["#tranche canvas", "#native canvas"].map((it) => page.locator(it).boundingBox()));
  assert.ok(maps.every((map) => map.y >= 0 && map.y + map.height <= 569), JSON.stringify(maps));
  await pick(page, "bad-config");
  await choose(page, "#fault", "killsNode");
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
}, { viewport: { width: 320, height: 568 }, hasTouch: true });

visit("5,000 nodes are worked out in a worker, and one more is refused", async (page) => {
  await pick(page, "large-fleet");
  assert.equal(page.workers().length, 1);
  await page.press("#scrub", "End");
  assert.equal(await page.textContent("#tranche .census"), "5000 new version");

  await enter(page, "#nodes", "5001");

  assert.equal(await page.textContent("#fleet-problem"), "give between 1 and 5000 nodes");
});

visit("a long rehearsal is abandoned for the next one", async (page) => {
  await paste(page, "#workload", sample("agent").replace("10%", "1"));
  const abandoned = new Promise((resolve) => page.workers()[0].on("close", resolve));

  await page.evaluate(() => new Promise((resolve) => {
    const post = Worker.prototype.postMessage;
    Worker.prototype.postMessage = function (question) {
      post.call(this, question);
      resolve();
    };
    Object.assign(document.querySelector("#nodes"), { value: 5000 }).dispatchEvent(new Event("input"));
  }));
  await pick(page, "zones");

  await abandoned;
  assert.equal(await page.textContent("#tranche .census"), "60 old version");
});

visit("a Deployment and a StatefulSet get a map of their pods", async (page) => {
  await pick(page, "deployment");
  assert.match(await page.textContent("#edits"), /spec\.paused\+ true/);
  assert.match(await ending(page), /^Step 1 waits for your approval: 1 of \d+ pods updated/);
  await page.press("#native canvas", "ArrowRight");
  await page.press("#scrub", "Home");
  assert.match(await page.textContent("#native .pointed"), /^web-.+: (old version|being replaced)$/);

  await pick(page, "stateful-set");
  assert.match(await ending(page), /^Rolled back after 1 of \d+ pods/);
  await page.press("#tranche canvas", "ArrowRight");
  assert.equal(await page.textContent("#tranche .pointed"), "db-0: old version");
});
