"""The running nodes. These need ROS."""
