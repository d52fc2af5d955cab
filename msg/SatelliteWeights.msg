# What the localizer made of each satellite in one epoch. One entry in each array per satellite.

string[] sats            # RINEX names, such as G12
float64[] elevation_deg
float64[] azimuth_deg    # clockwise from north
float64[] weight         # 1: used in full; 0: dropped
