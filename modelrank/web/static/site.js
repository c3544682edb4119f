// Sorting, charts and the live view. Every page can be read without this file.
"use strict";

const plotlyAddress = document.currentScript.dataset.src;
const dark = matchMedia("(prefers-color-scheme: dark)");

function sortKey(cell) {
  const value = cell.dataset.value ?? cell.textContent.trim();
  if (value === "") return null;
  return cell.classList.contains("num") ? Number(value) : value;
}

function sortBy(heading, order) {
  const body = heading.closest("table").tBodies[0];
  const sign = order === "ascending" ? 1 : -1;
  const keyed = [...body.rows].map((row, index) => {
    row.dataset.place ??= index;
    return { row, key: sortKey(row.cells[heading.cellIndex]) };
  });
  const compare = (a, b) => (typeof a === "number" ? a - b : a.localeCompare(b));
  keyed.sort(
    (a, b) =>
      (a.key === null) - (b.key === null) ||
      (a.key !== null && sign * compare(a.key, b.key)) ||
      a.row.dataset.place - b.row.dataset.place,
  );
  body.append(...keyed.map(({ row }) => row));
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
}

for (const button of document.querySelectorAll("button[data-sort]")) {
  button.addEventListener("click", () => {
    const heading = button.closest("th");
    const reversed = { ascending: "descending", descending: "ascending" };
    sortBy(heading, reversed[heading.getAttribute("aria-sort")] ?? button.dataset.sort);
  });
}

// On a phone each record becomes a card, where a cell needs its heading beside it.
function labelRecords() {
  for (const table of document.querySelectorAll("table.records")) {
    const headings = [...table.tHead.rows[0].cells].map((cell) => cell.firstChild.textContent);
    for (const cell of table.querySelectorAll("tbody td:not(.words)")) {
      if (cell.textContent.trim()) cell.dataset.label = headings[cell.cellIndex];
    }
    table.classList.add("labelled");
  }
}
labelRecords();

let plotly;
function loadPlotly() {
  plotly ??= new Promise((onload, onerror) => {
    const script = document.createElement("script");
    document.head.append(Object.assign(script, { src: plotlyAddress, onload, onerror }));
  });
  return plotly;
}

function theme(paint) {
  const axis = {
    gridcolor: paint("--line"),
    zerolinecolor: paint("--rule"),
    automargin: true,
    ticklabelstandoff: 6,
    fixedrange: true, // so that a finger on a chart scrolls the page
    title: { standoff: 10 },
  };
  return {
    layout: {
      font: { family: getComputedStyle(document.body).fontFamily, color: paint("--muted") },
      paper_bgcolor: paint("--card"),
      plot_bgcolor: paint("--card"),
      margin: { t: 28, r: 24, b: 60, l: 76 },
      legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
      hoverlabel: { bgcolor: paint("--card"), font: { color: paint("--ink") }, namelength: -1 },
      dragmode: false,
      xaxis: axis,
      yaxis: axis,
    },
  };
}

const drawn = new Map();
function draw(chart) {
  const style = getComputedStyle(chart);
  const paint = (name) => style.getPropertyValue(name).trim();
  const { data, layout } = JSON.parse(drawn.get(chart), (key, value) =>
    key.endsWith("color") && /^var\(.*\)$/.test(value) ? paint(value.slice(4, -1)) : value,
  );
  // In a narrow chart the legend takes a line for each entry, which the plot must not pay for.
  const entries = layout.showlegend ? data.filter((trace) => trace.showlegend !== false) : [];
  chart.style.setProperty("--entries", Math.min(entries.length, 16));
  const config = { displayModeBar: false, responsive: true, showTips: false };
  Plotly.react(chart, data, { template: theme(paint), ...layout }, config);
}

const watcher = new IntersectionObserver(async (entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    watcher.unobserve(target);
    await loadPlotly();
    drawn.set(target, target.querySelector("script").textContent);
    draw(target);
  }
});
document.querySelectorAll(".chart").forEach((chart) => watcher.observe(chart));
dark.addEventListener("change", () => drawn.forEach((_, chart) => draw(chart)));

// The live view fetches its own page again, and swaps in the part that changes.
const follow = document.getElementById("follow");
async function update() {
  const live = document.getElementById("live");
  if (!follow.checked || document.hidden) return;
  // A frozen process takes the connection and never answers.
  const text = await fetch(location.href, { signal: AbortSignal.timeout(10_000) })
    .then((reply) => (reply.ok ? reply.text() : null))
    .catch(() => null);
  document.getElementById("unreachable").hidden = Boolean(text);
  if (!text) return live.querySelector("#verdict .good")?.remove();
  const fresh = new DOMParser().parseFromString(text, "text/html");
  // While someone is tabbing through it or selecting an error to copy, only a new verdict shows.
  if (live.querySelector(":focus-visible") || !getSelection().isCollapsed) {
    const [shown, verdict] = [document, fresh].map((page) => page.getElementById("verdict"));
    if (shown.dataset.state !== verdict.dataset.state) shown.replaceWith(verdict);
    return;
  }
  const scrolled = [...live.querySelectorAll(".scroll")].map((box) => [box.scrollLeft, box.scrollTop]);
  live.replaceChildren(...fresh.getElementById("live").childNodes);
  labelRecords();
  live.querySelectorAll(".scroll").forEach((box, n) => box.scrollTo(...(scrolled[n] ?? [0, 0])));
}
if (follow) {
  follow.parentElement.hidden = false;
  setInterval(update, 15_000);
}
