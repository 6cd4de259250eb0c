"""Fit and measure vote models. Nothing here is imported to serve one."""
