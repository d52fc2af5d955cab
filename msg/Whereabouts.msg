# The position that goes back to the other nodes: for geometry and gating, not as evidence.

std_msgs/Header header

float64 lat_deg
float64 lon_deg
float64 height_m            # over the WGS 84 ellipsoid
float64 hpl_m               # horizontal radius that holds the true position 99 % of the time
float64[] velocity_enu_mps
float64 velocity_sigma_mps  # horizontal, per axis
