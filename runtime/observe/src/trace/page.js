// @ts-check
// Draws a trace: a timeline for each rank, and the matrix of who sends to whom. Users' text reaches the page
// only through `textContent` and `fillText`.
"use strict";

/**
 * Times are nanoseconds. A line is a position in `lines`, or -1.
 * @typedef {object} Track
 * @property {string} rank As reports write it. Elsewhere a rank is the position of its track.
 * @property {number} start
 * @property {number} end
 * @property {number[]} calls In order; for each its start, length, operation, line, bytes and repeats.
 * @property {"" | "stuck" | "stopped" | "failed"} ending A rank is stuck in its last call.
 * @property {number} line Where it failed.
 *
 * @typedef {object} Trace
 * @property {string} title
 * @property {?string} failure
 * @property {?string} omission
 * @property {?number} cut When the trace became full.
 * @property {number} duration Longer than the `run` if ranks are stuck.
 * @property {number} run
 * @property {[string, string][]} colours Each category with its colour.
 * @property {[string, string][]} kinds Each kind of arrow with its colour.
 * @property {[string, string][]} operations Each name with its category.
 * @property {[string, string][]} lines Each place with its text.
 * @property {Track[]} tracks
 * @property {number[]} messages For each arrow its sender, receiver, departure, arrival or -1, tag, bytes, line and kind.
 * @property {{group: number, size: number, counts: number[], bytes: number[]}} matrix Row by row.
 *
 * @typedef {{text: string, line: number}} Tip
 * @typedef {{message: number, x1: number, y1: number, x2: number, y2: number}} Arrow
 */

const INK = "#1b2430";
const FONT = "15px system-ui, sans-serif";
const [CALL_FIELDS, MESSAGE_FIELDS] = [6, 8];
const [LEFT, TOP, RIGHT] = [84, 28, 70];
/** More arrows than this hide the timeline, so only an even sample is drawn. */
const MOST_ARROWS = 600;
/** More arrows than this are drawn faintly, and pointing goes through them to the calls. */
const FEW_ARROWS = 200;
const TALLEST_ROW = 110;
const MATRIX_MARGIN = 34;

const element = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const isChecked = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (element(id)).checked;
const timeline = /** @type {HTMLCanvasElement} */ (element("timeline"));
const matrix = /** @type {HTMLCanvasElement} */ (element("matrix"));
/** @type {Trace} */
const trace = JSON.parse(element("data").textContent ?? "");
const COLOURS = Object.fromEntries(trace.colours);
const whole = Math.max(trace.duration, 1000);

/** What the timeline shows: a stretch of time, and some of the ranks. */
const view = { from: 0, span: whole, firstRank: 0, ranks: trace.tracks.length, width: 1, height: 1 };
/** @type {Arrow[]} */
let arrows = [];
let isDrawPending = false;

const rowHeight = () => Math.min(TALLEST_ROW, view.height / view.ranks);
const xOf = (/** @type {number} */ time) => LEFT + ((time - view.from) / view.span) * view.width;
const yOf = (/** @type {number} */ rank) => TOP + (rank - view.firstRank) * rowHeight();
const timeAt = (/** @type {number} */ x) => view.from + ((x - LEFT) / view.width) * view.span;
const nameOf = (/** @type {number} */ rank) => trace.tracks[rank].rank;

const rankAt = (/** @type {number} */ y) => view.firstRank + (y - TOP) / rowHeight();

/** @param {number} value @param {number} low @param {number} high */
function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

/** @param {number} number @param {string} noun */
function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} time @param {number} [precision] The least difference that has to show. */
function showTime(time, precision = time / 100) {
  const scale = clamp(Math.floor(Math.log10(Math.max(time, precision, 1)) / 3), 0, 3);
  const digits = clamp(3 * scale - Math.floor(Math.log10(Math.max(precision, 1))), 0, 9);
  return `${(time / 1000 ** scale).toFixed(digits)} ${["ns", "µs", "ms", "s"][scale]}`;
}

/** The least of 1, 2, 5, 10, 20, … that is at least `least`. @param {number} least */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/** Clears a canvas and fits it to the screen's pixels. @param {HTMLCanvasElement} canvas */
function prepare(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = FONT;
  pen.textBaseline = "middle";
  pen.fillStyle = INK;
  return pen;
}

/** Where in `calls` the first one is that ends at or after a time. @param {number[]} calls @param {number} time */
function firstCallFrom(calls, time) {
  let [low, high] = [0, calls.length / CALL_FIELDS];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (calls[middle * CALL_FIELDS] + calls[middle * CALL_FIELDS + 1] < time) low = middle + 1;
    else high = middle;
  }
  return low * CALL_FIELDS;
}

/** @param {Track} track @param {number} at */
function isStuck(track, at) {
  return track.ending === "stuck" && at + CALL_FIELDS === track.calls.length;
}

/** @param {CanvasRenderingContext2D} pen */
function drawAxes(pen) {
  const step = roundStep((view.span / view.width) * 120);
  pen.textAlign = "center";
  for (let tick = Math.ceil(view.from / step) * step; tick <= view.from + view.span; tick += step) {
    pen.fillStyle = "#e3e6ea";
    pen.fillRect(xOf(tick), TOP - 4, 1, view.ranks * rowHeight() + 4);
    pen.fillStyle = INK;
    pen.fillText(tick ? showTime(tick, step) : "0", xOf(tick), 12);
  }
  const every = roundStep(18 / rowHeight());
  const end = view.firstRank + view.ranks - 0.5;
  pen.textAlign = "right";
  for (let rank = Math.ceil((view.firstRank - 0.5) / every) * every; rank < end; rank += every) {
    pen.fillText(trace.tracks.length > 1000 ? nameOf(rank) : `rank ${nameOf(rank)}`, LEFT - 10, yOf(rank + 0.5));
  }
  pen.textAlign = "left";
}

/** @param {CanvasRenderingContext2D} pen @param {number} rank */
function drawTrack(pen, rank) {
  const track = trace.tracks[rank];
  const height = Math.max(1, rowHeight() * (rowHeight() > 30 ? 0.56 : 0.8));
  const top = yOf(rank + 0.5) - height / 2;
  const bar = (/** @type {number} */ from, /** @type {number} */ to, /** @type {string} */ colour, name = "") => {
    const [left, right] = [from, to].map((time) => clamp(xOf(time), LEFT - 2, LEFT + view.width + 2));
    pen.fillStyle = colour;
    pen.fillRect(left, top, Math.max(right - left, name ? 1 : 0), height);
    if (height < 15 || right - left < 9 * name.length + 8) return;
    pen.fillStyle = INK;
    pen.fillText(name, left + 5, top + height / 2);
  };
  const cut = trace.cut ?? Infinity;
  bar(track.start, Math.max(track.start, Math.min(track.end, cut)), COLOURS.compute);
  const { calls } = track;
  // Of the calls within one pixel only the first is drawn, so the work follows the screen and not the run.
  let drawnTo = -Infinity;
  for (let at = firstCallFrom(calls, view.from); calls[at] <= view.from + view.span; at += CALL_FIELDS) {
    const [end, stuck] = [calls[at] + calls[at + 1], isStuck(track, at)];
    if (end < drawnTo && !stuck) continue;
    drawnTo = end + view.span / view.width;
    const [name, category] = trace.operations[calls[at + 2]];
    bar(calls[at], end, COLOURS[stuck ? "stuck" : category], stuck ? `stuck in ${name}` : name);
  }
  if (track.ending && view.from + view.span >= track.end - 1 && view.from <= track.end) {
    pen.fillStyle = "#c8102e";
    pen.fillRect(xOf(track.end) - 1, top, 4, height);
    if (rowHeight() >= 14) pen.fillText(track.ending, xOf(track.end) + 7, top + height / 2);
  }
}

/** Gives how many messages cross the view. @param {CanvasRenderingContext2D} pen */
function drawArrows(pen) {
  const all = trace.messages;
  const visible = [];
  for (let at = 0; at < all.length && isChecked("arrows"); at += MESSAGE_FIELDS) {
    const isInTime = all[at + 2] <= view.from + view.span && Math.max(all[at + 2], all[at + 3]) >= view.from;
    const isAbove = Math.max(all[at], all[at + 1]) + 1 < view.firstRank;
    if (isInTime && !isAbove && Math.min(all[at], all[at + 1]) < view.firstRank + view.ranks) visible.push(at);
  }
  const shown = Math.min(visible.length, MOST_ARROWS);
  arrows = Array.from({ length: shown }, (_, index) => {
    const message = visible[Math.floor((index * visible.length) / shown)];
    const [sender, receiver, departure, arrival] = all.slice(message, message + 4);
    const [x1, y1] = [xOf(departure), yOf(sender + 0.5)];
    // A message that nobody got points halfway to where it was going.
    if (arrival < 0) return { message, x1, y1, x2: x1 + 14, y2: (y1 + yOf(receiver + 0.5)) / 2 };
    return { message, x1, y1, x2: xOf(arrival), y2: yOf(receiver + 0.5) };
  });
  const head = clamp(rowHeight() / 3, 4, 10);
  pen.globalAlpha = shown > FEW_ARROWS ? 0.3 : 0.9;
  for (const { message, x1, y1, x2, y2 } of arrows) {
    const angle = Math.atan2(y2 - y1, x2 - x1);
    const isSignal = trace.kinds[all[message + 7]][0] === "collective" && all[message + 5] === 0;
    pen.lineWidth = isSignal ? 0.4 : shown > FEW_ARROWS ? 1 : 1.5;
    pen.strokeStyle = all[message + 3] < 0 && trace.cut === null ? "#c8102e" : trace.kinds[all[message + 7]][1];
    pen.beginPath();
    pen.moveTo(x1, y1);
    pen.lineTo(x2, y2);
    for (const side of [-0.4, 0.4]) {
      pen.moveTo(x2, y2);
      pen.lineTo(x2 - head * Math.cos(angle + side), y2 - head * Math.sin(angle + side));
    }
    pen.stroke();
  }
  return visible.length;
}

function drawTimeline() {
  isDrawPending = false;
  const pen = prepare(timeline);
  view.width = Math.max(1, timeline.clientWidth - LEFT - RIGHT);
  view.height = Math.max(1, timeline.clientHeight - TOP);
  drawAxes(pen);
  pen.rect(LEFT, TOP, view.width + (view.from + view.span >= whole - 1 ? RIGHT : 0), view.height);
  pen.clip();
  const every = Math.max(1, Math.floor(1 / rowHeight()));
  const end = Math.min(trace.tracks.length, view.firstRank + view.ranks);
  for (let rank = Math.floor(view.firstRank); rank < end; rank += every) drawTrack(pen, rank);
  const messages = drawArrows(pen);
  const status = [`${showTime(view.span)} in view`];
  if (messages > arrows.length) status.push(`${arrows.length} of ${count(messages, "arrow")}`);
  if (every > 1) status.push(`1 rank in ${every}`);
  element("status").textContent = status.join(" · ") + (status.length > 1 ? "; zoom in for all" : "");
}

const cellSize = () => (matrix.clientWidth - MATRIX_MARGIN) / trace.matrix.size;

function drawMatrix() {
  const { size, group, counts, bytes } = trace.matrix;
  const [pen, cell, values] = [prepare(matrix), cellSize(), isChecked("by-bytes") ? bytes : counts];
  const [most, gap] = [Math.max(...values), cell > 8 ? 1 : 0];
  pen.font = "13px system-ui, sans-serif";
  pen.textAlign = "center";
  for (let index = 0; index < size; index += roundStep((group > 1 ? 48 : 22) / cell)) {
    pen.fillText(`${index * group}`, MATRIX_MARGIN + (index + 0.5) * cell, MATRIX_MARGIN - 12);
    pen.fillText(`${index * group}`, MATRIX_MARGIN / 2, MATRIX_MARGIN + (index + 0.5) * cell, MATRIX_MARGIN);
  }
  values.forEach((value, index) => {
    const [x, y] = [index % size, Math.floor(index / size)].map((step) => MATRIX_MARGIN + step * cell);
    pen.fillStyle = value ? `hsl(208 70% ${82 - 50 * Math.sqrt(value / most)}%)` : "#f1f3f6";
    pen.fillRect(x, y, cell - gap, cell - gap);
    pen.fillStyle = value > most / 4 ? "#fff" : INK;
    if (value && cell > 8 * `${value}`.length + 10) pen.fillText(`${value}`, x + cell / 2, y + cell / 2);
  });
}

/** Keeps the view inside the run, and draws it soon. */
function update() {
  view.from = clamp(view.from, 0, whole - view.span);
  view.firstRank = clamp(view.firstRank, 0, trace.tracks.length - view.ranks);
  if (!isDrawPending) requestAnimationFrame(drawTimeline);
  isDrawPending = true;
}

/** @param {number} factor @param {number} [x] The point that stays where it is. */
function zoomTime(factor, x = LEFT + view.width / 2) {
  const fixed = timeAt(x);
  view.span = clamp(view.span * factor, 100, whole);
  view.from += fixed - timeAt(x);
  update();
}

/** @param {number} factor @param {number} y */
function zoomRanks(factor, y) {
  const fixed = rankAt(y);
  view.ranks = clamp(view.ranks * factor, Math.min(4, trace.tracks.length), trace.tracks.length);
  view.firstRank += fixed - rankAt(y);
  update();
}

/** @param {number} dx @param {number} dy In pixels. */
function pan(dx, dy) {
  view.from += (dx / view.width) * view.span;
  view.firstRank += dy / rowHeight();
  update();
}

function showAll() {
  Object.assign(view, { span: whole, ranks: trace.tracks.length });
  update();
}

/** @param {number} x @param {number} y @returns {Tip | undefined} */
function describeArrow(x, y) {
  if (arrows.length > FEW_ARROWS) return undefined;
  const arrow = arrows.find(({ x1, y1, x2, y2 }) => {
    const along = clamp(((x - x1) * (x2 - x1) + (y - y1) * (y2 - y1)) / ((x2 - x1) ** 2 + (y2 - y1) ** 2), 0.1, 0.9);
    return Math.hypot(x1 + along * (x2 - x1) - x, y1 + along * (y2 - y1) - y) < 3;
  });
  if (!arrow) return undefined;
  const [sender, receiver, departure, arrival, tag, bytes, line, kind] = trace.messages.slice(arrow.message, arrow.message + MESSAGE_FIELDS);
  const fate = arrival < 0 ? "not received in this trace" : `received ${showTime(arrival - departure)} later`;
  const [name] = trace.kinds[kind];
  if (name === "waits for") return { text: `rank ${nameOf(sender)} waits for rank ${nameOf(receiver)}`, line };
  return { text: `rank ${nameOf(sender)} → rank ${nameOf(receiver)}, ${kind ? name : `tag ${tag}`}, ${count(bytes, "byte")}, ${fate}`, line };
}

/** @param {number} x @param {number} y @returns {Tip | undefined} */
function describeTrack(x, y) {
  const [rank, time, slack] = [Math.floor(rankAt(y)), timeAt(x), (2 * view.span) / view.width];
  const track = trace.tracks[rank];
  if (!track || x < LEFT || y < TOP || time < track.start - slack) return undefined;
  const { calls } = track;
  if (time > track.end - slack && track.ending && track.ending !== "stuck") {
    return { text: `rank ${track.rank}: ${track.ending} here`, line: track.line };
  }
  if (time > track.end + slack && !track.ending) return undefined;
  let at = firstCallFrom(calls, time);
  if (!(calls[at] <= time)) at = firstCallFrom(calls, time - slack);
  if (track.ending === "stuck") at = Math.min(at, calls.length - CALL_FIELDS);
  const [start, length, operation, line, bytes, repeats] = calls.slice(at, at + CALL_FIELDS);
  if (start <= time + slack) {
    const name = (isStuck(track, at) ? "stuck in " : "") + trace.operations[operation][0];
    const details = [showTime(length), bytes && count(bytes, "byte"), repeats > 1 && count(repeats, "call")];
    return { text: `rank ${track.rank}: ${[name, ...details].filter(Boolean).join(", ")}`, line };
  }
  if (time > (trace.cut ?? Infinity)) return { text: "left out: the trace was full", line: -1 };
  const since = at > 0 ? calls[at - CALL_FIELDS] + calls[at - CALL_FIELDS + 1] : track.start;
  const text = `rank ${track.rank}: computes for ${showTime((start ?? track.end) - since)}`;
  return line >= 0 ? { text: `${text}, up to`, line } : { text, line: -1 };
}

/** @param {number} x @param {number} y @returns {Tip | undefined} */
function describeCell(x, y) {
  const { size, group, counts, bytes } = trace.matrix;
  const [column, row] = [x, y].map((position) => Math.floor((position - MATRIX_MARGIN) / cellSize()));
  if (Math.min(row, column) < 0 || Math.max(row, column) >= size) return undefined;
  const [from, to] = [row * group, column * group].map((first) =>
    group > 1 ? `ranks ${nameOf(first)}-${nameOf(Math.min(first + group, trace.tracks.length) - 1)}` : `rank ${nameOf(first)}`,
  );
  const cell = row * size + column;
  return { text: `${from} → ${to}: ${count(counts[cell], "transfer")}, ${count(bytes[cell], "byte")}`, line: -1 };
}

/** @param {Tip | undefined} tip @param {MouseEvent} event */
function showTip(tip, event) {
  const box = element("tip");
  box.hidden = !tip;
  if (!tip) return;
  box.textContent = tip.text;
  if (tip.line >= 0) box.appendChild(document.createElement("code")).textContent = trace.lines[tip.line].join("   ");
  box.style.left = "0";
  box.style.left = `${clamp(event.clientX + 14, 0, innerWidth - box.offsetWidth - 8)}px`;
  box.style.top = `${Math.min(event.clientY + 18, innerHeight - box.offsetHeight - 8)}px`;
}

function introduce() {
  document.title = element("title").textContent = trace.title;
  const calls = trace.tracks.reduce((sum, track) => sum + track.calls.length / CALL_FIELDS, 0);
  const sizes = [count(calls, "call"), count(trace.messages.length / MESSAGE_FIELDS, "arrow")];
  element("summary").textContent = [count(trace.tracks.length, "rank"), showTime(trace.run), ...sizes].join(" · ");
  for (const id of /** @type {const} */ (["failure", "omission"])) {
    element(id).textContent = trace[id];
    element(id).hidden = !trace[id];
  }
  const used = new Set(["compute", ...trace.operations.map(([, category]) => category)]);
  trace.tracks.forEach((track) => used.add(track.ending));
  for (const [name, colour] of Object.entries(COLOURS).filter(([name]) => used.has(name))) {
    const item = element("legend").appendChild(document.createElement("li"));
    item.textContent = name;
    item.style.borderColor = colour;
  }
}

function listen() {
  timeline.onwheel = (event) => {
    event.preventDefault();
    const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const [dx, dy] = [event.deltaX * scale, event.deltaY * scale];
    if (event.shiftKey) zoomRanks(1.003 ** (dx + dy), event.offsetY);
    else if (Math.abs(dx) > Math.abs(dy)) pan(dx, 0);
    else zoomTime(1.003 ** dy, event.offsetX);
  };
  let [lastX, lastY] = [0, 0];
  timeline.onpointerdown = (event) => {
    [lastX, lastY] = [event.clientX, event.clientY];
    timeline.setPointerCapture(event.pointerId);
  };
  timeline.onpointermove = (event) => {
    const { offsetX: x, offsetY: y } = event;
    if (event.buttons) pan(lastX - event.clientX, lastY - event.clientY);
    [lastX, lastY] = [event.clientX, event.clientY];
    showTip(event.buttons ? undefined : (describeArrow(x, y) ?? describeTrack(x, y)), event);
  };
  matrix.onpointermove = (event) => showTip(describeCell(event.offsetX, event.offsetY), event);
  timeline.onpointerleave = matrix.onpointerleave = (event) => showTip(undefined, event);
  /** @type {Record<string, () => void>} */
  const keys = {
    "+": (element("in").onclick = () => zoomTime(0.5)),
    "-": (element("out").onclick = () => zoomTime(2)),
    0: (element("all").onclick = showAll),
    ArrowLeft: () => pan(-100, 0),
    ArrowRight: () => pan(100, 0),
    ArrowUp: () => pan(0, -100),
    ArrowDown: () => pan(0, 100),
  };
  document.onkeydown = (event) => void (event.ctrlKey || event.metaKey || keys[event.key]?.());
  element("arrows").onchange = update;
  element("by-bytes").onchange = drawMatrix;
  new ResizeObserver(() => {
    drawTimeline();
    drawMatrix();
  }).observe(element("stage"));
}

introduce();
listen();
