# The motion gate's verdict.

std_msgs/Header header

bool still
bool from_imu      # false: judged by speed alone, so the body may be turning on the spot
float64 speed_mps  # NaN: no source of speed
float64[] up_body  # unit vector against gravity; empty: no IMU
float64 turned_rad # anticlockwise about the vertical since the start; NaN: no IMU
