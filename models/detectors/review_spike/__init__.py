"""Raise `review_spike` when complaints rise above the app's own baseline: overall, on one subject or in one version."""

from models.detectors.review_spike.rules import ReviewRules
from models.detectors.review_spike.volume import FRESH_US, Baseline
from models.detectors.review_spike.watch import SpikeDetector

__all__ = ["FRESH_US", "Baseline", "ReviewRules", "SpikeDetector"]
