rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 2500000000
  files:
  - duration:
      nanoseconds: 2500000000
    message_count: 30
    path: recorded.db3
    starting_time:
      nanoseconds_since_epoch: 1717243200000000000
  message_count: 30
  relative_file_paths:
  - recorded.db3
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 1717243200000000000
  storage_identifier: sqlite3
  topics_with_message_count:
  - message_count: 6
    topic_metadata:
      name: /odom
      offered_qos_profiles: ''
      serialization_format: cdr
      type: nav_msgs/msg/Odometry
      type_description_hash: 
        RIHS01_3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0
  - message_count: 3
    topic_metadata:
      name: /gnss/epoch
      offered_qos_profiles: ''
      serialization_format: cdr
      type: ctxnav/msg/GnssEpoch
      type_description_hash: 
        RIHS01_6c32c35c2d5f31ab7c21333f5afac9d4a866cb0f9dbd2dab593e90b6656c7a7b
  - message_count: 3
    topic_metadata:
      name: /gps/fix
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/NavSatFix
      type_description_hash: 
        RIHS01_62223ab3fe210a15976021da7afddc9e200dc9ec75231c1b6a557fc598a65404
  - message_count: 3
    topic_metadata:
      name: /localizer/status
      offered_qos_profiles: ''
      serialization_format: cdr
      type: ctxnav/msg/LocalizerStatus
      type_description_hash: 
        RIHS01_8aa497c0cbb8c7aa27b18939d15c5860a69e261cceafce58e7aa610bc67b11cc
  - message_count: 3
    topic_metadata:
      name: /context
      offered_qos_profiles: ''
      serialization_format: cdr
      type: ctxnav/msg/Context
      type_description_hash: 
        RIHS01_0ca48e70b9bc18ee463b339718042d96d8beaf6fea291a06195eb8e61be3ee60
  - message_count: 3
    topic_metadata:
      name: /motion
      offered_qos_profiles: ''
      serialization_format: cdr
      type: ctxnav/msg/MotionState
      type_description_hash: 
        RIHS01_9b73c28b0d1383d0e978bf5b400caeb5a97dd6f73b326f01afe3e7cc405a99d2
  - message_count: 3
    topic_metadata:
      name: /gnss/indicators
      offered_qos_profiles: ''
      serialization_format: cdr
      type: ctxnav/msg/GnssIndicators
      type_description_hash: 
        RIHS01_8be3f6e39ed88f090027ba0a62151e65a2a4f928c53a4dafb5c927e2dff45ae7
  - message_count: 3
    topic_metadata:
      name: /localizer/attitude
      offered_qos_profiles: ''
      serialization_format: cdr
      type: ctxnav/msg/Attitude
      type_description_hash: 
        RIHS01_5258fe4cb91a3e1efa5a784b390b71b8f730b9b8e04103f83e87b5e982d3eea5
  - message_count: 3
    topic_metadata:
      name: /localizer/whereabouts
      offered_qos_profiles: ''
      serialization_format: cdr
      type: ctxnav/msg/Whereabouts
      type_description_hash: 
        RIHS01_f73d8a37043006e165b6c95365747baa1f572d0f0713c11550c65baafb06a871
  version: 8
