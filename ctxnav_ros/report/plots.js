"use strict";
// What all plots share. page.py joins the scripts, and plot_data.py writes their data.

const element = (id) => document.getElementById(id);
const node = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
const run = JSON.parse(element("data").textContent);
const { track, reference = {} } = run;

const INK = "#1c2530", MUTED = "#5d6b7c", GRID = "#e8ecf1", BOUND = "#3b6fb6", BASELINE = "#c04fa8";
const AID_STYLES = {
  shadow: { color: "#6b4fbb", symbol: "square" },
  aerial: { color: "#0b8f8f", symbol: "triangle-up" },
  places: { color: "#8a5a2b", symbol: "diamond" },
};
const HEALTH_COLOURS = { healthy: "#dcebe0", recovering: "#a9cdea", suspect: "#f2b544", excluded: "#c9372c" };

const spoken = (label) => label.replace("_", " ");
const utc = (time_s) => new Date((run.start_utc_s + time_s) * 1000).toISOString().slice(0, -1);
const sinceStart = (date) => Date.parse(`${date.replace(" ", "T")}Z`) / 1000 - run.start_utc_s;
const axis = (more) => ({ gridcolor: GRID, zeroline: false, automargin: true, ticklabelstandoff: 5, ...more });
const line = (name, x, y, style, more) => ({ name, x, y, mode: "lines", line: style, ...more });

function draw(id, traces, layout, config) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: MUTED };
  const margin = { l: 8, r: 8, t: 8, b: 8 };
  Plotly.react(id, traces, { font, margin, ...layout }, { responsive: true, displaylogo: false, ...config });
}

/** Return the rectangle inside a plot's axes, in pixels from the plot's own corner. */
function plotArea(id) {
  const outer = element(id).getBoundingClientRect();
  const { x, y, width, height } = element(id).querySelector(".nsewdrag").getBoundingClientRect();
  return { left: x - outer.x, top: y - outer.y, width, height };
}

function place(id, pixels) {
  for (const [name, value] of Object.entries(pixels)) element(id).style[name] = `${value}px`;
}

/** Return, per label that has a colour, the index spans [first, last] that it covers. Neighbouring spans touch. */
function spansByLabel(labels, colours) {
  const spans = Object.fromEntries(Object.keys(colours).map((label) => [label, []]));
  labels.forEach((label, index) => {
    const next = Math.min(index + 1, labels.length - 1);
    if (label === null) return;
    if (label === labels[index - 1]) spans[label].at(-1)[1] = next;
    else spans[label].push([index, next]);
  });
  return Object.entries(spans).filter(([, list]) => list.length);
}
