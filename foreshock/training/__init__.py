"""The files of `train` and `evaluate`."""
