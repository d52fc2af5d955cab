"""What release 0.1 wrote."""

from command_line import CHECKOUT

STORED = CHECKOUT / "test/stored/0.1"
