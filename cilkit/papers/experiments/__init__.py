"""Whole experiments: a YAML file to stage calls, results and a report."""
