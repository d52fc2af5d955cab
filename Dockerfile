# ctxnav on ROS 2 Jazzy, for x86-64 and ARM. Not yet built: see docs/robot-setup.md.
FROM ros:jazzy-ros-base
SHELL ["/bin/bash", "-c"]
WORKDIR /ws

# On ARM, pip compiles pyrtklib5 from its repository.
COPY package.xml src/ctxnav/
RUN apt-get update \
    && apt-get install -y --no-install-recommends git python3-dev python3-venv \
    && rosdep update --rosdistro jazzy \
    && rosdep install --from-paths src --ignore-src --rosdistro jazzy -y \
    && rm -rf /var/lib/apt/lists/*

COPY . src/ctxnav
RUN source /opt/ros/jazzy/setup.bash && colcon build && rm -rf build log

# The venv does not see the system's packages, and ROS's tools do not see the venv's.
RUN python3 -m venv /venv && /venv/bin/pip install --no-cache-dir './src/ctxnav[maps,ros]'
ENV CTXNAV_PYTHON=/venv/bin/python PATH=$PATH:/venv/bin
# A host's user cannot write to root's shared memory: topics would be listed, but carry nothing.
ENV FASTDDS_BUILTIN_TRANSPORTS=UDPv4

ENTRYPOINT ["/bin/bash", "-c", "source /ws/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "ctxnav", "ctxnav.launch.xml"]
