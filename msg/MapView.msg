# What the building map says of the satellites. With a problem it says nothing.

std_msgs/Header header

string problem             # empty, or one of uncovered, swapped and suspended
string[] sats
float64[] los_probability  # one per entry of sats, from the map alone
