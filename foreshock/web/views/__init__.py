"""What the API answers. The page and a replay's report draw the same values, so the three cannot disagree."""
