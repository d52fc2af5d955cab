# Parameters of a ctxnav run. Copy this file before you edit it.
/**:
  ros__parameters:
    platform: ground
    gnss:
      min_elevation_deg: 5.0
      default_fix_sigma_m: 3.0
    imu:
      accel_noise_mps2_rthz: 0.01
      gyro_noise_radps_rthz: 0.0005
    odometry:
      speed_sigma_mps: 0.05
      yaw_rate_noise_radps_rthz: 0.003
    motion:
      still_speed_mps: 0.1
      settle_s: 1.0
    sky:
      method: network
      model: ''
      rate_hz: 5.0
      distortion:
      - 0.0
      - 0.0
      - 0.0
      - 0.0
    scene:
      model: ''
      rate_hz: 2.0
    maps:
      buildings: ''
      default_height_m: 10.0
      orthophoto: ''
      places: ''
      context_map: ''
    shadow:
      particles: 1000
      roads: false
    aerial:
      model: ''
      cues: combined
      rate_hz: 5.0
      distortion:
      - 0.0
      - 0.0
      - 0.0
      - 0.0
      - 0.0
      gimbal: false
      min_height_m: 20.0
      max_height_m: 600.0
      map_sigma_m: 1.0
      search_tries: 12
    places:
      model: ''
      rate_hz: 2.0
      geotag_sigma_m: 1.5
      max_hpl_m: 15.0
      spacing_m: 1.0
    context:
      enabled: true
      dwell_s: 20.0
      timeout_s: 3.0
      model: ''
      line_of_sight_model: ''
    localizer:
      robust: reflection_mixture
      window_s: 8.0
      max_latency_s: 1.0
    ros:
      map_frame: map
      odom_frame: odom
      base_frame: base_link
      tf: map_to_odom
      tf_ahead_s: 0.5
      two_d_mode: false
      rate_hz: 32.0
      path_poses: 1000
      nav2_services: false
      autopilot_correction_mps: 0.5
      player:
        inputs: []
        rate: 1.0
        loop: false
      receiver:
        port: ''
        baud: 115200
        enable_ublox_raw: false
        corrections_topic: ''
        driver: ''
        frame: gps
      bag:
        fix_topic: ''
        imu_topic: ''
        odometry_topic: ''
        pressure_topic: ''
        mag_topic: ''
        receiver_topic: ''
        sky_topic: ''
        front_topic: ''
        down_topic: ''
