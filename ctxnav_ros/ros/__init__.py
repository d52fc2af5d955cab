"""ROS messages and bags. Messages are duck-typed, so rclpy's and rosbags' share one conversion."""
