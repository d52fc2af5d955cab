# One entry in each array per raw signal, with satellite clock, group delay and atmosphere removed.
# Satellite states are at transmission, in the ECEF frame of the moment of reception.

string[] sats                    # RINEX names; a satellite appears once per band
uint8[] bands                    # 1: L1, E1, B1, G1; 2: L2, E5b, B2I, G2; 5: L5, E5a, B2a
float64[] pseudorange_m
float64[] range_rate_mps         # positive when receding; NaN: absent
float64[] carrier_m              # grows with range; NaN: absent or half cycle unresolved
bool[] slipped                   # carrier_m does not continue the previous epoch's
float64[] cn0_dbhz               # NaN: not stated
float64[] sat_position_ecef_m    # three entries per signal: x, y, z
float64[] sat_velocity_ecef_mps  # three entries per signal
