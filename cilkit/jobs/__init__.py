"""The everyday commands as functions: from folders and options to a `Model`, and back."""
