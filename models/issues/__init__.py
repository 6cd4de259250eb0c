"""Group each app's complaints into issues, by meaning."""

from models.issues.book import IssueBook
from models.issues.gists import Gist, Reader
from models.issues.issue import Issue

__all__ = ["Gist", "Issue", "IssueBook", "Reader"]
