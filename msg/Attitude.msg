# The part of the localizer's estimate that goes back to the other nodes, for their geometry.

std_msgs/Header header

float64[] enu_from_body            # rotation matrix, row by row; empty while heading is unknown
float64 tilt_sigma_rad
float64 yaw_sigma_rad
float64[] angular_rate_body_radps  # zero where nothing measures it
