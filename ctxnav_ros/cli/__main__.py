"""`python -m ctxnav_ros.cli` is the same as `ctxnav`."""

from ctxnav_ros.cli.app import main

main()
