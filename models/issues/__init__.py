"""Group each app's complaints into issues, by meaning."""

from models.issues.embeddings import Embedding, IssueEncoder
from models.issues.index import IssueIndex
from models.issues.issue import Issue

__all__ = ["Embedding", "Issue", "IssueEncoder", "IssueIndex"]
