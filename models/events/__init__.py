"""Installs, updates and uninstalls: each device's history, and exact statistics for each app."""
