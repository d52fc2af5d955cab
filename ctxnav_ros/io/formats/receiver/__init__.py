"""A receiver's own bytes: UBX, NMEA and RTCM 3, from a file or a port."""
