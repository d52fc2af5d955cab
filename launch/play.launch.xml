<!-- Anything that `ctxnav run` reads: ros2 launch ctxnav play.launch.xml input:=my_drive -->
<launch>
  <arg name="input" description="A file, a ROS 1 or ROS 2 bag, or a folder of files"/>
  <arg name="rate" default="1.0" description="Speed against real time; 0: as fast as the localizer answers"/>
  <arg name="loop" default="false" description="Start again at the end"/>

  <include file="$(find-pkg-share ctxnav)/launch/ctxnav.launch.xml">
    <arg name="use_sim_time" value="true"/>
  </include>

  <node pkg="ctxnav" exec="player" namespace="$(var namespace)" output="screen">
    <param name="config_file" value="$(var config)"/>
    <param name="ros.player.inputs" value="$(var input)" type="str"/>
    <param name="ros.player.rate" value="$(var rate)"/>
    <param name="ros.player.loop" value="$(var loop)"/>
  </node>
</launch>
