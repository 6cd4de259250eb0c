"""Raise `review_spike` when complaints rise above the app's own baseline: overall, on one subject or in one version."""

from models.spikes.rules import ReviewRules
from models.spikes.volume import FRESH_US, Baseline
from models.spikes.watch import Complaint, SpikeWatch

__all__ = ["FRESH_US", "Baseline", "Complaint", "ReviewRules", "SpikeWatch"]
