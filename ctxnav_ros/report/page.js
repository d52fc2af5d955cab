// One cursor links the track, the sky and the timeline.

function mark() {
  markTrack(element("cursor").valueAsNumber);
  markTimeline(element("cursor").valueAsNumber);
}

function healthAt({ source, state, reason, test_ratio }, index) {
  const why = reason[index] ? ` (${reason[index]})` : "";
  const ratio = test_ratio[index] === null ? "" : `, test ratio ${test_ratio[index].toFixed(2)}`;
  const entry = node("li", `${source}: ${state[index] ?? "not heard"}${why}${ratio}`);
  entry.style.borderColor = HEALTH_COLOURS[state[index]] ?? GRID;
  return entry;
}

function show(index) {
  const known = run.lat_deg[index] !== null;
  const rows = {
    Time: `${utc(run.time_s[index]).slice(11, 21)} UTC`,
    Context: spoken(run.context[index]),
    Position: known ? `${run.lat_deg[index].toFixed(6)}°, ${run.lon_deg[index].toFixed(6)}°` : "none",
    "99 % bound": known ? `${run.hpl_m[index].toFixed(2)} m` : "none",
    Speed: known ? `${run.speed_mps[index].toFixed(1)} m/s` : "none",
  };
  element("instant").replaceChildren(
    ...Object.entries(rows).flatMap(([key, text]) => [node("dt", key), node("dd", text)]));
  element("health").replaceChildren(...run.health.map((lane) => healthAt(lane, index)));
  element("cursor").value = index;
  drawSky(index);
  mark();
}

function showAt(time_s) {
  const apart_s = run.time_s.map((other_s) => Math.abs(other_s - time_s));
  show(apart_s.indexOf(Math.min(...apart_s)));
}

/** Rank highest the sky that is most divided into trusted and distrusted satellites. */
function division(sky, index) {
  const count = (...names) => names.flatMap((fate) => withFate(sky, fate)).length;
  return run.lat_deg[index] === null ? -1 : count("used", "in sight") * count("down-weighted", "dropped", "reflected");
}

drawTrack();
drawTimeline();
element("sky-note").textContent = fates.length ? "at the chosen instant" : "this input places no satellites";
element("cursor").max = run.time_s.length - 1;
element("cursor").oninput = (event) => show(event.target.valueAsNumber);
element("track").on("plotly_hover", ({ points }) => showAt(points[0].customdata));
element("timeline").on("plotly_hover", ({ points: [point] }) => showAt(sinceStart(point.data.x[point.pointIndex])));
element("timeline").on("plotly_relayout", (change) => {
  if (Object.keys(change).some((key) => key.startsWith("xaxis"))) zoomTrack(...timelineRange());
});
for (const id of ["track", "timeline"]) element(id).on("plotly_afterplot", mark).on("plotly_relayout", mark);
for (const button of document.querySelectorAll("#frames button")) {
  button.onclick = () => {
    showAt(Number(button.value));
    element("views").scrollIntoView({ behavior: "smooth" });
  };
}
const divisions = run.sky.map(division);
show(divisions.indexOf(Math.max(...divisions)));
