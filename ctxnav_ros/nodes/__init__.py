"""The ROS 2 nodes: each converts a message, calls a stage and publishes the result."""
