"""Teach an image classifier new classes without its old training data."""

import os

__version__ = "0.4.0"

# Both libraries report to their makers unless this is set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
