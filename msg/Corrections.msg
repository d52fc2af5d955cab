# What a base station adds to the GnssEpoch of the same stamp. It is sent just before that epoch.
# Each array but the first has one entry per row of the epoch's signals. NaN: the base lacks that signal.

std_msgs/Header header

float64[] base_ecef_m    # x, y, z of the base's antenna
float64 base_error_m     # by which its own ranges contradict that position; 0: they do not
float64[] age_s          # of the base's observation
float64[] pseudorange_m  # to be added to the signal's
float64[] code_m         # single difference, plus the base's range and troposphere
float64[] carrier_m      # likewise
float64[] wavelength_m
int64[] arcs             # a number that lasts for as long as both receivers keep their lock
string[] groups          # within one, carriers share a clock and differ by whole cycles
float64[] drift_m_rts    # how fast the base's carrier goes out of date, in m per root second
