# What one frame of the forward camera says.

std_msgs/Header header   # the image's stamp

string problem           # empty; else no evidence: dark, blinded, covered or frozen
float64[] probabilities  # of indoor, urban, forest, water and open
