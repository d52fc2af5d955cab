# How far the localizer's pose can be trusted, and why.

std_msgs/Header header

float64 hpl_m                # horizontal radius that holds the true position 99 % of the time; infinite: no position
bool heading_known           # false: the published orientation is provisional
string context               # one of Context's labels
bool context_stale           # the classifier is silent, so GNSS has the context-free baseline weighting
SatelliteWeights satellites  # empty without raw signals
uint32 restarts              # of the solver
uint32 late_epochs           # GNSS epochs that came too late to be fused
SourceHealth[] health        # of each source that has been heard
float64 correction_age_s     # of the base station's newest epoch in use; NaN: no corrections
uint32 fixed_ambiguities     # double differences; 0 unless the localizer's own RTK is fixed
