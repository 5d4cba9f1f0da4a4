"""Teach an image classifier new classes without its old training data."""

__version__ = "0.4.0"
