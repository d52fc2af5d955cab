"""A receiver's own bytes: UBX, NMEA, RTCM 3, SBF, NovAtel or Unicore, from a file or a port."""
