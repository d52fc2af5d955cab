# NOT YET RUN. Builds and tests ctxnav on a stock ROS 2 Jazzy, the way docs/robot-setup.md installs it.
# The tests that need the public recordings are skipped, as those are not in the repository.
name: jazzy

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    container: ros:jazzy-ros-base
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    env:
      ROS_AUTOMATIC_DISCOVERY_RANGE: LOCALHOST
      CTXNAV_PYTHON: /venv/bin/python
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/ctxnav

      - name: Install
        run: |
          apt-get update
          apt-get install -y python3-venv rtklib \
            ros-jazzy-{geographic-msgs,nmea-msgs,robot-localization,rtcm-msgs}
          rosdep update --rosdistro jazzy
          rosdep install --from-paths src --ignore-src --rosdistro jazzy -y
          python3 -m venv /venv
          /venv/bin/pip install './src/ctxnav[dev,ros]'

      - name: Build
        run: source /opt/ros/jazzy/setup.bash && colcon build --packages-select ctxnav

      - name: Test without ROS
        working-directory: src/ctxnav
        run: /venv/bin/python -m pytest

      - name: Test the nodes
        working-directory: src/ctxnav
        env:
          PYTEST_DISABLE_PLUGIN_AUTOLOAD: 1 # Jazzy's launch_testing plugin predates pytest 9
        run: |
          source ../../install/setup.bash
          /venv/bin/python -m pytest test/nodes/live
