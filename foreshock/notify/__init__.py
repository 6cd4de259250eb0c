"""Telling people: Slack, PagerDuty, Alertmanager, a JSON webhook, and everything else through Apprise."""
