"""`cilkit export`."""
