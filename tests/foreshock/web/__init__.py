"""A package, so that its tests share one running monitor, which ends with them."""
