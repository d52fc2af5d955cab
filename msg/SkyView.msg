# What an upward camera sees of the sky.

std_msgs/Header header           # the image's stamp and frame

float64 sky_view_factor          # share of the upper hemisphere that is open, 0 to 1
float64[] skyline_elevation_deg  # in equal sectors, clockwise from the body's front; NaN: out of view
float64 vegetation_share         # of what hides the sky, 0 to 1
float64 confidence               # 0 (dark, blinded or covered) to 1

string[] sats                    # RINEX names; empty while heading is unknown
float64[] los_probability        # that each of `sats` is in line of sight, from the image alone
