"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const isPlain = (event) => !(event.altKey || event.ctrlKey || event.metaKey);

// The view. The controls, the grids and the plots are all set from it, and Back and Reload restore it.

const verdicts = document.getElementById("verdicts");
const inputs = all(".controls input");
const view = history.state ?? {
  ...Object.fromEntries(inputs.filter((i) => i.defaultChecked).map((i) => [i.name, i.value])),
  sorts: {}, // [column, sign], by a grid's place among those of one accuracy
};

function show() {
  history.replaceState(view, "");
  for (const input of inputs) input.checked = input.value === view[input.name];
  verdicts.dataset.show = view.show;
  for (const part of all("[data-plot]")) part.classList.toggle("away", part.dataset.plot !== view.plot);
  for (const part of all("[data-accuracy]")) {
    part.classList.toggle("away", part.dataset.accuracy !== view.accuracy);
    all(".grid", part).forEach((grid, place) => view.sorts[place] && sort(grid, ...view.sorts[place]));
  }
}

// Sorts by the measure on show. Cells that lack it go last, whichever the direction.
function sort(grid, column, sign) {
  for (const heading of grid.rows[0].cells) {
    heading.ariaSort = heading.cellIndex !== column ? null : sign > 0 ? "ascending" : "descending";
  }
  const value = (cell) =>
    parseFloat((view.show === "time" ? cell.dataset.time : shown(cell, view.show))?.replaceAll(",", ""));
  const cells = [...grid.tBodies[0].rows].map((row) => row.cells[column]);
  cells.sort((a, b) =>
    column === 0
      ? sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true })
      : isNaN(value(a)) - isNaN(value(b)) || sign * (value(a) - value(b)) || 0);
  grid.tBodies[0].append(...cells.map((cell) => cell.parentElement));
}

function sortBy(heading) {
  const place = all(".grid", heading.closest("[data-accuracy]")).indexOf(heading.closest(".grid"));
  view.sorts[place] = [heading.cellIndex, heading.ariaSort === "ascending" ? -1 : 1];
  show();
}

document.addEventListener("change", ({ target }) => {
  view[target.name] = target.value;
  show();
});
// A link within the page starts an entry in the history, and Back returns to an older one.
addEventListener("hashchange", () => history.replaceState(view, ""));

// A cell's details.

const sheet = document.getElementById("cell");
const sheetBody = sheet.querySelector("div");
let described = null;

function shown(cell, measure) {
  return cell.querySelector(`.${measure}`)?.textContent;
}

function describe(cell) {
  closeSheet();
  if (!cell.matches("td[class]")) return;
  const problem = cell.parentElement.cells[0];
  const solver = cell.closest("table").rows[0].cells[cell.cellIndex].textContent;
  const reasons = cell.dataset.why?.split(" ").map((id) => document.getElementById(id)) ?? [];
  const tally = shown(cell, "tally");
  const said = (reason) =>
    (tally ? `${reason.firstChild.textContent}: ` : "") + reason.querySelector("span").textContent;
  const facts = {
    Verdict: cell.classList[0],
    "Seeds verified": tally,
    Reason: reasons.map(said).join("\n"),
    "Time (ms)": cell.matches("[data-time], .mixed") && shown(cell, "time").replace(/ (.*)/, " ($1)"),
    Error: shown(cell, "error"),
    "Peak memory": shown(cell, "memory"),
    "Margin found": shown(cell, "margin"),
    "Held-out accuracy": shown(cell, "test"),
    Proved: problem.lastChild.textContent,
  };
  const list = element("dl");
  for (const [name, text] of Object.entries(facts)) {
    if (text) list.append(element("dt", name), element("dd", text));
  }
  const outputs = new Set(reasons.flatMap((reason) => all("a", reason).map((link) => link.hash)));
  const printed = [...outputs].map((id) => element("pre", document.querySelector(id).textContent));
  sheet.querySelector("b").textContent = `${solver} on ${problem.firstChild.textContent}`;
  sheetBody.replaceChildren(list, ...printed);

  // It keeps to the roomier side of the cell, and so never covers it.
  const { top, bottom } = cell.getBoundingClientRect();
  sheet.classList.toggle("above", top > innerHeight - bottom);
  sheet.style.setProperty("--room", `${Math.max(top, innerHeight - bottom)}px`);
  sheet.hidden = false;
  sheetBody.scrollTop = 0;
  (described = cell).classList.add("chosen");
}

function closeSheet() {
  if (sheet.contains(document.activeElement)) described.focus({ preventScroll: true });
  described?.classList.remove("chosen");
  sheet.hidden = true;
}

// Each grid is one tab stop, which the arrow keys move among its headings and cells.

function moveStop(cell) {
  const stop = cell.querySelector("button") ?? cell;
  all("[tabindex='0']", cell.closest(".grid")).forEach((other) => (other.tabIndex = -1));
  stop.tabIndex = 0;
  return stop;
}

function enter(cell) {
  const stop = moveStop(cell);
  stop.focus({ preventScroll: true });
  stop.scrollIntoView({ block: "nearest", inline: "nearest" });
  describe(cell);
}

function onGridKey(event) {
  const cell = event.target.closest("td, th");
  const rows = cell.closest(".grid").rows;
  const jumps = { Home: [-Infinity, 0], End: [Infinity, 0], PageUp: [0, -10], PageDown: [0, 10] };
  const step = ARROWS[event.key] ?? jumps[event.key];
  if (step && isPlain(event)) {
    const row = rows[clamp(cell.parentElement.rowIndex + step[1], 0, rows.length - 1)];
    enter(row.cells[clamp(cell.cellIndex + step[0], row.rowIndex ? 1 : 0, row.cells.length - 1)]);
  } else if (cell.matches("td") && ["Enter", " "].includes(event.key)) {
    describe(cell);
    if (sheetBody.scrollHeight > sheetBody.clientHeight) sheetBody.focus(); // for keys to scroll
  } else {
    return;
  }
  event.preventDefault();
}

for (const grid of all(".grid")) {
  all("button", grid).forEach((button) => (button.tabIndex = -1));
  moveStop(grid.querySelector("td"));
  grid.addEventListener("keydown", onGridKey);
}
document.addEventListener("keyup", ({ key, target }) => {
  if (key === "Tab" && !sheet.contains(target)) describe(target);
});
document.addEventListener("click", ({ target }) => {
  const cell = target.closest(".grid td, .grid thead th");
  if (cell) {
    moveStop(cell).focus({ preventScroll: true });
    describe(cell);
    if (cell.matches("th")) sortBy(cell);
  } else if (!sheet.contains(target) || target.matches("button")) {
    closeSheet();
  }
});

// The plots. A figure lists its series, each as [name, pen, [[x, y, values], ...]].

const reading = document.getElementById("reading");
const REACH = 40; // in pixels, from the pointer to a point that is read out
let singled = null;

function singleOut(button) {
  singled = singled === button.dataset.pen ? null : button.dataset.pen;
  for (const other of all(".legend button")) other.ariaPressed = other.dataset.pen === singled;
  for (const line of all(".pen")) {
    line.classList.toggle("faded", singled !== null && !line.classList.contains(singled));
  }
}

function makeReadable(figure) {
  const every = JSON.parse(figure.dataset.readings);
  const series = () => every.filter(([, pen]) => !singled || !pen || pen === singled);
  const toScreen = () => figure.querySelector(":scope > svg").getScreenCTM();
  let [line, step] = [0, 0];

  // Where other series have a point in the same place, theirs are read out too.
  function readOut(chosen) {
    const [x, y] = chosen;
    const lines = series().flatMap(([name, , points]) => {
      const found = points.includes(chosen) ? chosen : points.find((p) => p[0] === x && p[1] === y);
      return found ? `${name}: ${found[2]}` : [];
    });
    const [label, at] = [reading.lastChild, new DOMPoint(x, y).matrixTransform(toScreen())];
    label.textContent = lines.join("\n");
    Object.assign(reading.style, { left: `${at.x + scrollX}px`, top: `${at.y + scrollY}px` });
    reading.hidden = false;
    const room = document.documentElement.clientWidth - 8 - label.offsetWidth;
    label.style.left = `${clamp(at.x - label.offsetWidth / 2, 8, room) - at.x}px`;
  }

  function point({ clientX, clientY }) {
    const matrix = toScreen();
    const at = new DOMPoint(clientX, clientY).matrixTransform(matrix.inverse());
    const distance = ([x, y]) => Math.hypot(x - at.x, y - at.y) * matrix.a;
    const [nearest] = series().flatMap((s) => s[2]).sort((p, q) => distance(p) - distance(q));
    if (nearest && distance(nearest) < REACH) readOut(nearest);
    else reading.hidden = true;
  }

  function move([along, across]) {
    const points = series()[(line = clamp(line + across, 0, series().length - 1))]?.[2];
    if (points) readOut(points[(step = clamp(step + along, 0, points.length - 1))]);
  }

  figure.addEventListener("pointermove", point);
  figure.addEventListener("click", point);
  figure.addEventListener("pointerleave", () => (reading.hidden = true));
  figure.addEventListener("focus", () => figure.matches(":focus-visible") && move([0, 0]));
  figure.addEventListener("blur", () => (reading.hidden = true));
  figure.addEventListener("keydown", (event) => {
    if (!(event.key in ARROWS && isPlain(event))) return;
    move(ARROWS[event.key]);
    event.preventDefault();
  });
}

all(".legend button").forEach((button) => button.addEventListener("click", () => singleOut(button)));
all("[data-readings]").forEach(makeReadable);
document.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  closeSheet();
  reading.hidden = true;
});

// The style sheet prints closed lists too, but only in a browser that has ::details-content.
addEventListener("beforeprint", () => {
  const closed = all("details:not([open])");
  closed.forEach((list) => (list.open = true));
  addEventListener("afterprint", () => closed.forEach((list) => (list.open = false)), { once: true });
});

document.body.classList.add("scripted");
show();
