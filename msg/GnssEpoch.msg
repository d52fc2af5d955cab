# All that a receiver said about one instant. With no part at all, it said "no fix".
# A part whose has_ flag is false is ignored.

std_msgs/Header header             # the instant on the host's clock; frame_id is the antenna
builtin_interfaces/Time gnss_time  # the same instant in UTC, by the satellites; zero: unknown

bool has_fix
GnssFix fix
bool has_view
SatelliteView view
bool has_signals
Signals signals
