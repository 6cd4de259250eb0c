"""Vote models on disk: the shipped starters, and the folders that `train` writes."""

from streams.vote_model.folder import STARTERS, load_model, reader_of, save_model

__all__ = ["STARTERS", "load_model", "reader_of", "save_model"]
