# How the localizer treats GNSS in a context.

float64 weight             # share of GNSS information that is admitted; 0 drops the factors
float64 range_scale        # multiplies the noise of a direct pseudorange
float64 reflection_m       # typical extra path of a blocked signal; 0 makes the errors symmetric
float64 drop_below         # line-of-sight probability under which a signal goes, if geometry allows
float64 low_elevation_deg  # satellites below this are distrusted
float64 fix_scale          # multiplies the noise of the receiver's own fix
