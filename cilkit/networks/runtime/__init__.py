"""Where torch computes: the device, the processes of torchrun, and checkpoints."""
