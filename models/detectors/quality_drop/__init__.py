"""The `quality_drop` alert: more devices than usual leave within a day of an install or an update."""
