"""From the localizer's estimate on the globe to what a robot's map frame needs. No ROS."""
