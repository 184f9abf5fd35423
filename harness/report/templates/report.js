"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const verdicts = document.getElementById("verdicts");
const sheet = document.getElementById("cell");
const chosen = (name) => document.querySelector(`input[name=${name}]:checked`)?.value;

function choose() {
  verdicts.dataset.show = chosen("show");
  for (const part of all("[data-accuracy]")) {
    part.classList.toggle("away", part.dataset.accuracy !== chosen("accuracy"));
  }
  all("th[aria-sort]").forEach(sort);
  sheet.hidden = true;
}

// Sorts by the measure on show. Cells that lack it go last, whichever the direction.
function sort(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? 1 : -1;
  const value = (cell) => {
    const text = chosen("show") === "time" ? cell.dataset.time : shown(cell, chosen("show"));
    return parseFloat(text?.replaceAll(",", ""));
  };
  const body = heading.closest("table").tBodies[0];
  const cells = [...body.rows].map((row) => row.cells[heading.cellIndex]);
  cells.sort((a, b) =>
    heading.cellIndex === 0
      ? sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true })
      : isNaN(value(a)) - isNaN(value(b)) || sign * (value(a) - value(b)) || 0);
  body.append(...cells.map((cell) => cell.parentElement));
}

function shown(cell, measure) {
  return cell.querySelector(`.${measure}`)?.textContent;
}

function describe(cell) {
  const problem = cell.parentElement.cells[0];
  const solver = cell.closest("table").rows[0].cells[cell.cellIndex].textContent;
  sheet.querySelector("b").textContent = `${solver} on ${problem.firstChild.textContent}`;
  const facts = {
    Verdict: cell.classList[0],
    Reason: document.getElementById(cell.dataset.why)?.textContent,
    "Time (ms)": cell.dataset.time && shown(cell, "time"),
    Error: shown(cell, "error"),
    "Peak memory": shown(cell, "memory"),
    "Margin found": shown(cell, "margin"),
    Proved: problem.lastChild.textContent,
  };
  const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  const known = Object.entries(facts).filter(([, text]) => text);
  sheet.querySelector("dl").replaceChildren(
    ...known.flatMap(([name, text]) => [element("dt", name), element("dd", text)]));
  sheet.hidden = false;
}

function singleOut(button) {
  const pen = button.getAttribute("aria-pressed") === "true" ? null : button.dataset.pen;
  for (const other of all(".legend button")) {
    other.setAttribute("aria-pressed", other.dataset.pen === pen);
  }
  for (const line of all(".pen")) {
    line.classList.toggle("faded", pen !== null && !line.classList.contains(pen));
  }
}

for (const heading of all(".grid thead th")) {
  heading.addEventListener("click", () => {
    const order = heading.getAttribute("aria-sort") === "ascending" ? "descending" : "ascending";
    all("th", heading.parentElement).forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", order);
    sort(heading);
  });
}
all(".legend button").forEach((button) => button.addEventListener("click", () => singleOut(button)));
verdicts.addEventListener("change", choose);
verdicts.addEventListener("focusin", ({ target }) => target.matches("td") && describe(target));
document.addEventListener("click", ({ target }) => {
  if (!target.closest(".grid td[tabindex], #cell dl")) sheet.hidden = true;
});
document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") sheet.hidden = true;
});
document.body.classList.add("scripted");
choose();
