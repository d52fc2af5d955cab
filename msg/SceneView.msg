# What one frame of the forward camera says.

std_msgs/Header header   # the image's stamp

string problem           # empty; else no evidence: dark, blinded or covered
float64[] probabilities  # of indoor, urban, forest, water and open
