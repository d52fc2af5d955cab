"""Writes report.html: the data as JSON, beside the script and the library that draw it."""

import base64
import html
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
import pymap3d
from numpy.typing import ArrayLike

from ctxnav_ros.evaluation import errors_and_bounds_m
from ctxnav_ros.io.tracks import Track
from ctxnav_ros.report.run_log import RunLog
from ctxnav_ros.results import ContextLabel, Pose, SatelliteWeights

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Reference:
    """The truth and the baseline, to draw beside a short run."""

    truth: Track
    contexts: Sequence[ContextLabel]  # one per epoch of the truth
    estimate: Track
    baseline: Track


def write_report(
    path: Path,
    title: str,
    summary: Iterable[tuple[str, str]],
    log: RunLog,
    reference: Reference | None = None,
) -> None:
    """Write one file that needs no network. The run must have a position."""
    own = files(__package__)
    data = json.dumps(_data(log, reference), separators=(",", ":"), allow_nan=False)
    rows = (f"<dt>{html.escape(key)}</dt><dd>{html.escape(text)}</dd>" for key, text in summary)
    page = Template((own / "page.html").read_text("utf-8")).substitute(
        title=html.escape(title),
        summary="\n".join(rows),
        overlays=_overlays(log),
        data=data.replace("<", "\\u003c"),
        style=(own / "page.css").read_text("utf-8"),
        script=(own / "page.js").read_text("utf-8"),
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def _overlays(log: RunLog) -> str:
    """Return the section that shows a few frames of the sky camera, if the run had one."""
    figures = "".join(
        f'<figure><img alt="Sky frame" src="data:image/jpeg;base64,'
        f'{base64.b64encode(sighting.overlay_jpeg()).decode()}">'
        f"<figcaption>{sighting.view.utc_s - log.first_utc_s:z.0f} s</figcaption></figure>"
        for sighting in log.sightings.items
    )
    note = "seen from below; by the image alone, a green satellite is in sight and a red one hidden"
    heading = f"<h2>Sky camera <small>{note}</small></h2>"
    return figures and f'<section class="wide">{heading}<div id="frames">{figures}</div></section>'


def _data(log: RunLog, reference: Reference | None) -> Json:
    estimates = log.estimates.items
    lat_deg, lon_deg, hpl_m, sigma_m, speed_mps = np.array([_row(e.pose) for e in estimates]).T
    track_utc_s, track_lat_deg, track_lon_deg, track_contexts = zip(*log.track.items, strict=True)
    origin = next(point for point in log.track.items if math.isfinite(point.lat_deg))

    def plan(lats_deg: ArrayLike, lons_deg: ArrayLike) -> Json:
        east_m, north_m, _ = pymap3d.geodetic2enu(
            np.asarray(lats_deg), np.asarray(lons_deg), 0.0, origin.lat_deg, origin.lon_deg, 0.0
        )
        return {"east_m": _rounded(east_m, 2), "north_m": _rounded(north_m, 2)}

    data = {
        "start_utc_s": log.first_utc_s,
        "time_s": _rounded([estimate.utc_s - log.first_utc_s for estimate in estimates], 2),
        **plan(lat_deg, lon_deg),
        "lat_deg": _rounded(lat_deg, 7),
        "lon_deg": _rounded(lon_deg, 7),
        "hpl_m": _rounded(hpl_m, 3),
        "sigma_m": _rounded(sigma_m, 3),
        "speed_mps": _rounded(speed_mps, 1),
        "context": [estimate.context for estimate in estimates],
        "sky": [_sky(estimate.satellites) for estimate in estimates],
        "track": {
            "time_s": _rounded(np.subtract(track_utc_s, log.first_utc_s), 2),
            **plan(track_lat_deg, track_lon_deg),
            "context": track_contexts,
        },
    }
    if reference:
        truth = reference.truth
        data["reference"] = {
            "time_s": _rounded(truth.utc_s - log.first_utc_s, 2),
            "context": reference.contexts,
            "truth": plan(truth.lat_deg, truth.lon_deg),
            "baseline": plan(reference.baseline.lat_deg, reference.baseline.lon_deg),
            "error_m": _rounded(errors_and_bounds_m(reference.estimate, truth)[0], 2),
            "baseline_error_m": _rounded(errors_and_bounds_m(reference.baseline, truth)[0], 2),
        }
    return data


def _row(pose: Pose | None) -> list[float]:
    if pose is None:
        return [math.nan] * 5
    sigma_m = math.sqrt(pose.position_cov_enu_m2[0, 0] + pose.position_cov_enu_m2[1, 1])
    return [pose.lat_deg, pose.lon_deg, pose.hpl_m, sigma_m, math.hypot(*pose.velocity_enu_mps[:2])]


def _sky(satellites: SatelliteWeights | None) -> list[Any]:
    """Return [name, elevation, azimuth, weight in per cent] for each satellite."""
    if satellites is None:
        return []
    columns = [satellites.elevation_deg, satellites.azimuth_deg, satellites.weight * 100]
    return list(zip(satellites.sats, *np.rint(columns).astype(int).tolist(), strict=True))


def _rounded(values: ArrayLike, decimals: int) -> list[float | None]:
    return [
        v if math.isfinite(v) else None for v in np.round(np.asarray(values), decimals).tolist()
    ]
