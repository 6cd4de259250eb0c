"""Group each app's complaints, and the faults in its better reviews, into issues."""

from models.issues.embeddings import Embedding
from models.issues.index import IssueIndex
from models.issues.issue import Issue
from models.issues.reading import IssueEncoder, Meaning

__all__ = ["Embedding", "Issue", "IssueEncoder", "IssueIndex", "Meaning"]
