# It runs against a checkout of the release, and not against this tree.
collect_ignore = ["write.py"]
