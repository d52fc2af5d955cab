"""Sources of position other than GNSS ranging. Each hands the localizer a `PositionAid`."""
