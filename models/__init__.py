"""Pure logic: no I/O and no clock. Time arrives as data."""
