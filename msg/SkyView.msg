# What one frame of the upward camera says.

std_msgs/Header header           # the image's stamp

string problem                   # empty; else no evidence: dark, blinded, covered, frozen or suspended
float64 confidence               # of the segmentation, 0 to 1
float64 sky_view_factor          # share of the hemisphere in view that is open
float64[] skyline_elevation_deg  # in equal sectors, clockwise from the front; NaN: out of view
float64 vegetation_share         # of what hides the sky; NaN: the method cannot tell
float64 camera_yaw_deg           # anticlockwise from the mounting that is given; NaN: unknown

string[] sats                    # RINEX names
float64[] los_probability        # from the image alone; by elevation only while azimuth is unknown
float64[] foliage_probability    # that each of `sats` is behind leaves
