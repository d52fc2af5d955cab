<!-- A ROS 2 bag: ros2 launch ctxnav replay.launch.xml bag:=my_bag fix_topic:=/fix -->
<launch>
  <arg name="bag" description="The bag to play"/>
  <arg name="rate" default="1.0" description="Speed against real time"/>

  <include file="$(find-pkg-share ctxnav)/launch/ctxnav.launch.xml">
    <arg name="use_sim_time" value="true"/>
  </include>

  <!-- The delay lets the nodes start. -->
  <executable output="screen"
              cmd="ros2 bag play $(var bag) --clock 50 --rate $(var rate) --delay 5 --disable-keyboard-controls"/>
</launch>
