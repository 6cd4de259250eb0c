"""Reviews and their vote counts, and how a batch of them changes an app's state."""
