"""Foreshock beside its peers, through the interfaces that people use. docs/benchmarks.md gives the method."""
