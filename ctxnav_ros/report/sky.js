// The sky plot. A satellite is [name, elevation, azimuth, fate, C/N0].

const FATE_STYLES = {
  "used": { color: "#2a9d8f", symbol: "circle" },
  "down-weighted": { color: "#e9b44c", symbol: "diamond" },
  "dropped": { color: "#d1495b", symbol: "x" },
  "in sight": { color: "#45aee8", symbol: "circle" },
  "reflected": { color: "#f28a2e", symbol: "diamond" },
  "received": { color: "#7d93ad", symbol: "circle" },
  "not received": { color: "#a3adb9", symbol: "circle-open", size: 7 },
};
const HIDDEN_STYLE = { color: "rgba(93,107,124,0.22)", symbol: "square" };
const GLYPHS = { "circle": "●", "diamond": "◆", "x": "✖", "circle-open": "○", "square": "■" };

const withFate = (sky, fate) => sky.filter((sat) => run.fates[sat[3]] === fate);
const fates = run.fates.filter((fate) => run.sky.some((sky) => withFate(sky, fate).length));

/** Return what the sky camera sees hidden, as bars that rise from the horizon. */
function skyline([bearing_deg, elevations_deg]) {
  const width = 360 / elevations_deg.length;
  return {
    type: "barpolar", base: 0, r: elevations_deg, width, hoverinfo: "skip",
    theta: elevations_deg.map((_, sector) => bearing_deg + (sector + 0.5) * width),
    marker: { color: HIDDEN_STYLE.color, line: { width: 0 } },
  };
}

function key(text, { color, symbol }) {
  const entry = node("span", text), glyph = node("i", GLYPHS[symbol]);
  glyph.style.color = color;
  entry.prepend(glyph);
  return entry;
}

function drawSky(index) {
  const traces = fates.map((fate) => {
    const sats = withFate(run.sky[index], fate), heard = fate !== "not received";
    const column = (pick) => (sats.length ? sats.map(pick) : [null]);
    return {
      type: "scatterpolar", mode: heard ? "markers+text" : "markers",
      text: column((sat) => sat[0]), r: column((sat) => sat[1]), theta: column((sat) => sat[2]),
      customdata: column((sat) => (sat[4] ? `, ${sat[4]} dB-Hz` : "")),
      textposition: "top center", textfont: { size: 9 }, cliponaxis: false,
      marker: { size: 10, ...FATE_STYLES[fate] },
      hovertemplate: "%{text}: elevation %{r}°%{customdata}<extra></extra>",
    };
  });
  if (run.skyline[index]) traces.push(skyline(run.skyline[index]));
  const grid = { gridcolor: "#dde3ea", linecolor: "#c6cfd9", ticks: "" };
  draw("sky", traces.length ? traces : [{ type: "scatterpolar", r: [null] }], {
    polar: {
      bgcolor: "#f6fafe",
      radialaxis: { ...grid, range: [90, 0], tickvals: [30, 60], showticklabels: false, showline: false },
      angularaxis: { ...grid, direction: "clockwise", tickvals: [0, 90, 180, 270], ticktext: [..."NESW"] },
    },
    margin: { l: 24, r: 24, t: 22, b: 22 }, dragmode: false, showlegend: false,
  }, { displayModeBar: false });
  const keys = fates.map((fate) => key(`${withFate(run.sky[index], fate).length} ${fate}`, FATE_STYLES[fate]));
  element("fates").replaceChildren(...keys, run.skyline[index] ? key("hidden, by the camera", HIDDEN_STYLE) : "");
}
