"""Generated replay: the networks, their training, and the choice of samples."""
