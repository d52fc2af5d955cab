# How far the localizer believes one source.

# Suspect: in use, but it may be the one that is wrong. Excluded: only watched.
# Recovering: in use again, and quick to be excluded anew.
string STATE_HEALTHY=healthy
string STATE_SUSPECT=suspect
string STATE_EXCLUDED=excluded
string STATE_RECOVERING=recovering

string source       # a built-in one, such as gnss, imu or odometry, or a key of `sources`
string state
float64 test_ratio  # its recent innovations over what is allowed; from 1 on the test fails
string reason       # a few words, such as "frozen"; empty if healthy
