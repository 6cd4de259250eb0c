"""Predict how many votes a complaint will gather."""

from models.votes.explanation import Explanation
from models.votes.memory import VoteMemory
from models.votes.model import VoteModel
from models.votes.prediction import Prediction

__all__ = ["Explanation", "Prediction", "VoteMemory", "VoteModel"]
