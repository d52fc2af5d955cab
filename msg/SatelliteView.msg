# One entry in each array per satellite, received or merely above the horizon. Empty: none is heard.

string[] sats            # RINEX names, such as G12
float64[] cn0_dbhz       # of the primary band; 0: not received
float64[] elevation_deg  # NaN: unknown
float64[] azimuth_deg    # clockwise from north; NaN: unknown
float64[] residual_m     # the receiver's own pseudorange residual; NaN: not stated
