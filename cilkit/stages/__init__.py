"""One function a command: check the input, compute, save."""
