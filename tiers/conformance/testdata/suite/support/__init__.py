"""Asks about the platform as it loads, as CPython's does."""

import os

PID = os.getpid()
