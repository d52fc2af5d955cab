<!-- A simulated drive, with no hardware or data: ros2 launch ctxnav demo.launch.xml rviz:=true -->
<launch>
  <arg name="rate" default="1.0" description="Speed against real time"/>
  <arg name="loop" default="true" description="Start again at the end"/>
  <arg name="sky_camera" default="true" description="Segment the rendered sky frames"/>

  <include file="$(find-pkg-share ctxnav)/launch/ctxnav.launch.xml">
    <arg name="use_sim_time" value="true"/>
  </include>

  <node pkg="ctxnav" exec="player" namespace="$(var namespace)" output="screen">
    <param name="config_file" value="$(var config)"/>
    <param name="ros.player.rate" value="$(var rate)"/>
    <param name="ros.player.loop" value="$(var loop)"/>
  </node>
</launch>
