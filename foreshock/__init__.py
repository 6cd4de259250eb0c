"""What people touch: the command line, settings, the HTTP API and metrics."""
