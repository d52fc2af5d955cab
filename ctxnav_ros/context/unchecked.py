"""Evidence that nothing has checked, such as a sky mask beside bare fixes, only adds caution."""

from dataclasses import replace

from ctxnav_ros.results import GnssPolicy


def no_bolder(plain: GnssPolicy, advised: GnssPolicy) -> GnssPolicy:
    """Return the policy without such evidence, widened wherever the one with it is wider."""
    return replace(
        plain,
        weight=min(plain.weight, advised.weight),
        range_scale=max(plain.range_scale, advised.range_scale),
        low_elevation_deg=max(plain.low_elevation_deg, advised.low_elevation_deg),
        fix_scale=max(plain.fix_scale, advised.fix_scale),
    )
