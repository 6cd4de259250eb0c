"""The kinds of alert with their evidence, the life cycle of an alert, and the paging policy."""
