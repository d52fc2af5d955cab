# The motion gate's verdict.

std_msgs/Header header

bool still
bool from_imu      # false: judged by speed alone, so the body may be turning on the spot
float64 speed_mps  # NaN: no source of speed
