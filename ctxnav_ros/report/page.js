"use strict";
// Draws the data that page.py wrote. One cursor links the track, the sky and the timeline.

const element = (id) => document.getElementById(id);
const run = JSON.parse(element("data").textContent);
const { track, reference } = run;

const INK = "#1c2530", MUTED = "#5d6b7c", GRID = "#e8ecf1", BOUND = "#3b6fb6", BASELINE = "#c04fa8";
const CONTEXT_COLOURS = {
  open_sky: "#45aee8", suburban: "#f0c33c", dense_urban: "#f28a2e", urban_canyon: "#d1382f",
  light_indoor: "#b79ce0", deep_indoor: "#55318f", light_forest: "#96cf6b", dense_forest: "#1f7f45",
  water: "#1c4fa1", unknown: "#a3adb9",
};
const FATES = [ // a satellite has the first fate whose least weight, in per cent, it reaches
  { name: "used", least: 50, colour: "#2a9d8f", symbol: "circle" },
  { name: "down-weighted", least: 1, colour: "#e9b44c", symbol: "diamond" },
  { name: "dropped", least: 0, colour: "#d1495b", symbol: "x" },
];

const spoken = (label) => label.replace("_", " ");
const withFate = (sky, fate) => sky.filter((sat) => FATES.find((f) => sat[3] >= f.least) === fate);
const utc = (time_s) => new Date((run.start_utc_s + time_s) * 1000).toISOString().slice(0, -1);
const hasSky = run.sky.some((sky) => sky.length);
const axis = (more) => ({ gridcolor: GRID, zeroline: false, automargin: true, ticklabelstandoff: 5, ...more });
const line = (name, x, y, style, more) => ({ name, x, y, mode: "lines", line: style, ...more });

function draw(id, traces, layout, config) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: MUTED };
  const margin = { l: 8, r: 8, t: 8, b: 8 };
  Plotly.react(id, traces, { font, margin, ...layout }, { responsive: true, displaylogo: false, ...config });
}

/** Return, per context, the index spans [first, last] that it covers. Neighbouring spans touch. */
function spansByContext(contexts) {
  const spans = Object.fromEntries(Object.keys(CONTEXT_COLOURS).map((label) => [label, []]));
  contexts.forEach((label, index) => {
    const next = Math.min(index + 1, contexts.length - 1);
    if (label === contexts[index - 1]) spans[label].at(-1)[1] = next;
    else spans[label].push([index, next]);
  });
  return Object.entries(spans).filter(([, list]) => list.length);
}

function drawTrack() {
  const traces = spansByContext(track.context).map(([label, spans]) => {
    const along = (values) => spans.flatMap(([first, last]) => [...values.slice(first, last + 1), null]);
    return line(spoken(label), along(track.east_m), along(track.north_m),
      { color: CONTEXT_COLOURS[label], width: 4 },
      { customdata: along(track.time_s), hoverinfo: "none" });
  });
  if (reference) {
    const plan = (name, path, style) => line(name, path.east_m, path.north_m, style, { hoverinfo: "skip" });
    traces.push(
      plan("without context", reference.baseline, { color: BASELINE, width: 1.2 }),
      plan("truth", reference.truth, { color: INK, width: 1, dash: "dot" }));
  }
  const ring = { size: 14, color: "rgba(255,255,255,0.5)", line: { color: INK, width: 2 } };
  traces.push({ x: [], y: [], mode: "markers", marker: ring, showlegend: false, hoverinfo: "skip" });
  draw("track", traces, {
    xaxis: axis({ title: { text: "East (m)" } }),
    yaxis: axis({ title: { text: "North (m)" }, scaleanchor: "x" }),
    showlegend: true, legend: { orientation: "h", y: 1, yanchor: "bottom" },
    modebar: { orientation: "v" }, margin: { l: 8, r: 28, t: 8, b: 8 },
  }, { modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]] }); // none that uploads
}

function drawSky(sky) {
  const traces = FATES.map((fate) => {
    const sats = withFate(sky, fate);
    const column = (index) => (sats.length ? sats.map((sat) => sat[index]) : [null]);
    return {
      type: "scatterpolar", mode: "markers+text", name: `${sats.length} ${fate.name}`,
      text: column(0), r: column(1), theta: column(2), customdata: column(3),
      textposition: "top center", textfont: { size: 9 }, cliponaxis: false,
      marker: { color: fate.colour, symbol: fate.symbol, size: 10 },
      hovertemplate: "%{text}: elevation %{r}°, weight %{customdata} %<extra></extra>",
    };
  });
  const grid = { gridcolor: "#dde3ea", linecolor: "#c6cfd9", ticks: "" };
  draw("sky", traces, {
    polar: {
      bgcolor: "#f8fafc",
      radialaxis: { ...grid, range: [90, 0], tickvals: [30, 60], showticklabels: false, showline: false },
      angularaxis: { ...grid, direction: "clockwise", tickvals: [0, 90, 180, 270], ticktext: [..."NESW"] },
    },
    margin: { l: 24, r: 24, t: 24, b: 48 }, dragmode: false, showlegend: hasSky,
    legend: { orientation: "h", x: 0.5, xanchor: "center", y: -0.07, font: { size: 11 } },
  }, { displayModeBar: false });
}

function contextStrip(name, times_s, contexts) {
  return spansByContext(contexts).map(([label, spans]) => ({
    type: "bar", orientation: "h", showlegend: false, width: 0.8,
    y: spans.map(() => name), base: spans.map(([first]) => utc(times_s[first])),
    x: spans.map(([first, last]) => (times_s[last] - times_s[first]) * 1000),
    marker: { color: CONTEXT_COLOURS[label], line: { width: 0 } }, hoverinfo: "skip",
    text: spans.map(() => spoken(label)), textposition: "inside", insidetextanchor: "middle", textangle: 0,
  }));
}

function drawTimeline() {
  const times = run.time_s.map(utc);
  const metres = { yaxis: "y2", legend: "legend", hovertemplate: "%{y:.2f} m" };
  const traces = [
    ...contextStrip("Context", run.time_s, run.context),
    line("99 % bound", times, run.hpl_m, { color: BOUND, width: 2 }, metres),
    line("standard deviation", times, run.sigma_m, { color: "#a5bede", width: 1.5 }, metres),
  ];
  if (reference) {
    const truthTimes = reference.time_s.map(utc);
    traces.push(
      ...contextStrip("Truth", reference.time_s, reference.context),
      line("error", truthTimes, reference.error_m, { color: INK, width: 1.5 }, metres),
      line("error without context", truthTimes, reference.baseline_error_m, { color: BASELINE, width: 1.2 }, metres));
  }
  for (const fate of hasSky ? FATES : []) {
    traces.push(line(fate.name, times, run.sky.map((sky) => withFate(sky, fate).length), { width: 0, shape: "hv" },
      { yaxis: "y3", legend: "legend2", stackgroup: "satellites", fillcolor: fate.colour }));
  }

  const stripPx = reference ? 60 : 30, gapPx = 34, metresPx = 190, skyPx = hasSky ? 110 + gapPx : 0;
  const heightPx = stripPx + gapPx + metresPx + skyPx;
  const band = (bottomPx, sizePx) => ({ domain: [bottomPx / heightPx, (bottomPx + sizePx) / heightPx], fixedrange: true });
  const legendAt = (px) => ({ orientation: "h", x: 0, y: px / heightPx, yanchor: "bottom", traceorder: "normal" });
  // An outage can raise the bound a thousandfold, which would flatten all the rest.
  const bounds = run.hpl_m.filter((value) => value).sort((a, b) => a - b);
  const scale = bounds.at(-1) > 10 * bounds[bounds.length >> 1]
    ? { type: "log", dtick: bounds.at(-1) > 300 * bounds[0] ? 1 : "D2", minorloglabels: "complete", exponentformat: "none" }
    : { rangemode: "tozero" };
  element("timeline").style.height = `${heightPx + 50}px`;
  draw("timeline", traces, {
    xaxis: axis({
      type: "date", range: [times[0], times.at(-1)], anchor: hasSky ? "y3" : "y2",
      tickformat: "%H:%M:%S", hoverformat: "%H:%M:%S", title: { text: "UTC" },
    }),
    yaxis: axis({ ...band(heightPx - stripPx, stripPx), type: "category", autorange: "reversed", showgrid: false }),
    yaxis2: axis({ ...band(skyPx, metresPx), ...scale, title: { text: "Horizontal (m)" } }),
    yaxis3: axis({ ...band(0, Math.max(skyPx - gapPx, 1)), title: { text: "Satellites" } }),
    legend: legendAt(skyPx + metresPx), legend2: legendAt(skyPx - gapPx),
    shapes: [{ type: "line", x0: times[0], x1: times[0], yref: "paper", y0: 0, y1: 1, line: { color: INK, width: 1 } }],
    barmode: "overlay", hovermode: "x", uniformtext: { mode: "hide", minsize: 10 },
  }, { displayModeBar: false });
}

function show(index) {
  const time = utc(run.time_s[index]), known = run.lat_deg[index] !== null;
  const rows = {
    Time: `${time.slice(11, 21)} UTC`,
    Context: spoken(run.context[index]),
    Position: known ? `${run.lat_deg[index].toFixed(6)}°, ${run.lon_deg[index].toFixed(6)}°` : "none",
    "99 % bound": known ? `${run.hpl_m[index].toFixed(2)} m` : "none",
    Speed: known ? `${run.speed_mps[index].toFixed(1)} m/s` : "none",
  };
  const cell = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  element("instant").replaceChildren(
    ...Object.entries(rows).flatMap(([key, text]) => [cell("dt", key), cell("dd", text)]));
  element("cursor").value = index;
  drawSky(run.sky[index]);
  Plotly.restyle("track", { x: [[run.east_m[index]]], y: [[run.north_m[index]]] }, element("track").data.length - 1);
  Plotly.relayout("timeline", { "shapes[0].x0": time, "shapes[0].x1": time });
}

function showAt(time_s) {
  const apart_s = run.time_s.map((other_s) => Math.abs(other_s - time_s));
  show(apart_s.indexOf(Math.min(...apart_s)));
}

drawTrack();
drawTimeline();
element("sky-note").textContent = hasSky ? "at the chosen instant" : "needs raw signals; this run had none";
element("cursor").max = run.time_s.length - 1;
element("cursor").oninput = (event) => show(event.target.valueAsNumber);
element("track").on("plotly_hover", ({ points }) => showAt(points[0].customdata));
element("timeline").on("plotly_hover", ({ points: [point] }) =>
  showAt(Date.parse(`${point.data.x[point.pointIndex]}Z`) / 1000 - run.start_utc_s));
// Open on the sky that is most divided into used and distrusted, or else on the first position.
const division = run.sky.map((sky, index) => {
  const used = withFate(sky, FATES[0]).length;
  return run.lat_deg[index] === null ? -1 : used * (sky.length - used);
});
show(division.indexOf(Math.max(...division)));
