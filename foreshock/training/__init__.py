"""What `train` and `evaluate` read and write: histories, checkpoints, model folders and plots."""
