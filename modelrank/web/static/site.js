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

// What a reader chooses is kept in the address, as in ?sort-value-for-money=-spend&total=on.
const slug = (text) => text.trim().toLowerCase().replace(/[^\p{L}\p{N}$]+/gu, "-").replace("$", "usd");
const chosen = new URLSearchParams(location.search);

// It goes along to every other view of the same thing: the tabs, and links marked data-view.
function keep(name, value) {
  const withChoice = (address) => {
    const url = new URL(address);
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
    return url.href;
  };
  history.replaceState(null, "", withChoice(location.href));
  for (const view of document.querySelectorAll(".tabs a[href], a[href][data-view]")) {
    view.href = withChoice(view.href);
  }
}
// A page between two views, such as the list of windows, passes on choices that it has no use for.
for (const [name, value] of chosen) if (name.startsWith("sort-") || value === "on") keep(name, value);

const sortName = (cell) => `sort-${slug(cell.closest(".scroll").getAttribute("aria-label"))}`;
const sortedAtFirst = [...document.querySelectorAll("th[aria-sort]")].map((th) => [th, th.ariaSort]);

// No table stays sorted by a column that is hidden.
function dropHiddenSorts() {
  for (const heading of document.querySelectorAll("th[aria-sort]")) {
    if (getComputedStyle(heading).display !== "none") continue;
    const table = heading.closest("table");
    const body = table.tBodies[0];
    body.append(...[...body.rows].sort((a, b) => a.dataset.place - b.dataset.place));
    heading.removeAttribute("aria-sort");
    for (const [th, order] of sortedAtFirst) if (table.contains(th)) th.ariaSort = order;
    keep(sortName(heading), null);
  }
}

for (const button of document.querySelectorAll("button[data-sort]")) {
  const heading = button.closest("th");
  const name = sortName(heading);
  const values = { ascending: slug(button.textContent), descending: `-${slug(button.textContent)}` };
  const choose = (order) => {
    sortBy(heading, order);
    keep(name, values[order]);
  };
  button.addEventListener("click", () => {
    const reversed = { ascending: "descending", descending: "ascending" };
    choose(reversed[heading.getAttribute("aria-sort")] ?? button.dataset.sort);
  });
  for (const order in values) if (chosen.get(name) === values[order]) choose(order);
}

for (const box of document.querySelectorAll("input[data-keep]")) {
  const remember = () => {
    keep(box.dataset.keep, box.checked && "on");
    dropHiddenSorts();
  };
  box.addEventListener("change", remember);
  box.checked = chosen.has(box.dataset.keep);
  remember();
}

// A table that is cut off at its right edge says so, or "+8,944" could be read as "+8,94".
const edges = new ResizeObserver((entries) => {
  for (const { target } of entries) markEdge(target.closest(".scroll"));
});
function markEdge(box) {
  box.classList.toggle("wider", box.scrollWidth > box.clientWidth + 1);
  box.classList.toggle("cut", box.scrollWidth > box.clientWidth + box.scrollLeft + 1);
}
function watchEdges() {
  edges.disconnect();
  for (const box of document.querySelectorAll(".scroll")) {
    box.onscroll = () => markEdge(box);
    for (const part of [box, box.firstElementChild]) edges.observe(part);
  }
}
watchEdges();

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

// All at once, so that a printout or a capture of the whole page has them.
function drawAll() {
  for (const chart of document.querySelectorAll(".chart")) {
    drawn.set(chart, chart.querySelector("script").textContent);
    draw(chart);
  }
}
if (document.querySelector(".chart")) {
  const script = document.createElement("script");
  document.head.append(Object.assign(script, { src: plotlyAddress, onload: drawAll }));
}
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
  watchEdges();
  live.querySelectorAll(".scroll").forEach((box, n) => box.scrollTo(...(scrolled[n] ?? [0, 0])));
}
if (follow) {
  follow.parentElement.hidden = false;
  setInterval(update, 15_000);
}
