// Opens a trace page in headless Chromium, and tests hovering, zooming and panning with real input events.
//
// usage: node tests/page.mjs PAGE.html [SCREENSHOT.png]

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [page, screenshot] = process.argv.slice(2);
const profile = mkdtempSync(join(tmpdir(), "spmd-page-"));
const options = `headless no-sandbox disable-gpu disable-quic no-first-run disable-background-networking
  disable-component-update disable-sync remote-debugging-pipe`.split(/\s+/);
const browser = spawn("chromium", [...options, `user-data-dir=${profile}`].map((option) => `--${option}`).concat("about:blank"), {
  stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
});

const [answers, errors] = [[], []];
let [unread, sessionId] = ["", undefined];
browser.stdio[4].setEncoding("utf8").on("data", (text) => {
  const messages = (unread + text).split("\0");
  unread = messages.pop();
  for (const message of messages.map((message) => JSON.parse(message))) {
    if (message.method === "Runtime.exceptionThrown") errors.push(message.params.exceptionDetails);
    answers[message.id]?.(message);
  }
});

async function send(method, params = {}) {
  const { result, error } = await new Promise((resolve) => {
    browser.stdio[3].write(JSON.stringify({ id: answers.push(resolve) - 1, method, params, sessionId }) + "\0");
  });
  assert.ifError(error);
  return result;
}

/** The value of an expression in the page, once that has been drawn. */
async function read(code) {
  const expression = `new Promise((done) => requestAnimationFrame(() => setTimeout(done))).then(() => ${code})`;
  const { result, exceptionDetails } = await send("Runtime.evaluate", { expression, awaitPromise: true, returnByValue: true });
  assert.ifError(exceptionDetails);
  return result.value;
}

const mouse = (type, point, more) => send("Input.dispatchMouseEvent", { type, ...point, ...more });

try {
  const { targetId } = await send("Target.createTarget", { url: "about:blank" });
  ({ sessionId } = await send("Target.attachToTarget", { targetId, flatten: true }));
  await send("Runtime.enable");
  await send("Emulation.setDeviceMetricsOverride", { width: 1280, height: 560, deviceScaleFactor: 1, mobile: false });
  await send("Page.navigate", { url: pathToFileURL(page).href });
  while (!(await read(`document.readyState === "complete" && element("status").textContent`)));

  // The longest call with a line, on a rank in the middle.
  const { point, line } = await read(`{
    const rank = trace.tracks.length >> 1, { calls } = trace.tracks[rank], box = timeline.getBoundingClientRect();
    let best = 0;
    for (let at = 0; at < calls.length; at += CALL_FIELDS) {
      if (calls[at + 3] >= 0 && (calls[best + 3] < 0 || calls[at + 1] > calls[best + 1])) best = at;
    }
    const point = { x: box.left + xOf(calls[best] + calls[best + 1] / 2), y: box.top + yOf(rank + 0.7) };
    return { point, line: trace.lines[calls[best + 3]].join("   ") };
  }`);
  await mouse("mouseMoved", point);
  assert.equal(await read(`element("tip").hidden || element("tip").querySelector("code").textContent`), line);
  assert.equal(await read(`element("tip").querySelectorAll("*").length`), 1);
  if (screenshot) writeFileSync(screenshot, (await send("Page.captureScreenshot")).data, "base64");

  const timeUnderMouse = `timeAt(${point.x} - timeline.getBoundingClientRect().left)`;
  const [whole, time] = await read(`[view.span, ${timeUnderMouse}]`);
  await mouse("mouseWheel", point, { deltaX: 0, deltaY: -600 });
  const [from, span, timeAfter] = await read(`[view.from, view.span, ${timeUnderMouse}]`);
  assert(span < whole / 2 && Math.abs(timeAfter - time) < whole / 200, "it zooms about the mouse");

  const to = { ...point, x: point.x + (from > 0 ? 40 : -40) };
  await mouse("mousePressed", point, { button: "left", buttons: 1 });
  await mouse("mouseMoved", to, { button: "left", buttons: 1 });
  await mouse("mouseReleased", to, { button: "left" });
  assert.notEqual(await read("view.from"), from, "it pans");

  await send("Input.dispatchKeyEvent", { type: "keyDown", key: "0" });
  assert.equal(await read("view.span"), whole);
  assert.deepEqual(errors, []);
  const frame = await read("{ const start = performance.now(); drawTimeline(); return performance.now() - start }");
  console.log(`hover, zoom and pan work; drawing the whole run takes ${frame.toFixed(0)} ms`);
} finally {
  browser.kill();
  await once(browser, "exit");
  rmSync(profile, { recursive: true, force: true, maxRetries: 5 });
}
