"""Predict how many votes a complaint will gather."""

from models.votes.memory import VoteMemory
from models.votes.model import VoteModel, load_model
from models.votes.prediction import Prediction

__all__ = ["Prediction", "VoteMemory", "VoteModel", "load_model"]
