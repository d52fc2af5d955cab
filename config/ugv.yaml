# A ground robot. Serves both `ros2 launch ctxnav ctxnav.launch.xml config:=FILE` and
# `ctxnav run --config FILE`. Nothing has to be set; docs/parameters.md lists every parameter.
/**:
  ros__parameters:
    platform: ground

    # Mounting is read from /tf_static. Set it here if the robot has no description.
    # Positions are forward, left and up from the base frame, in metres.
    # gnss:
    #   antenna_body_m: [0.2, 0.0, 0.9]
    # imu:
    #   position_body_m: [0.0, 0.0, 0.2]
    #   mounting_rpy_deg: [0.0, 0.0, 90.0]

    ros:
      base_frame: base_link

      # The robot's own odometry sends odom -> base_link. If there is none, use map_to_base.
      tf: map_to_odom

      # Without a datum the map begins at the first good fix, so it differs from run to run.
      # Latitude, longitude, height over the WGS 84 ellipsoid:
      # datum: [48.0, 11.0, 550.0]

      # For Nav2: keep the robot at z = 0, and serve fromLL for GPS waypoints.
      # two_d_mode: true
      # nav2_services: true

      # Satellite data straight from a receiver; launch with receiver:=true.
      # receiver:
      #   port: /dev/ttyACM0
