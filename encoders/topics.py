"""What a review can be about, in words that mean the same for every app."""

from collections.abc import Iterable

#: What an engineer can fix or roll back.
FAULTS = (
    *("crash", "unavailable", "login", "payment", "data_loss"),
    *("slow", "resources", "notifications", "install", "malfunction"),
)
TOPICS = (
    *FAULTS,
    *("account", "billing", "price", "ads", "support", "privacy", "design", "request", "service", "protest"),
)
#: An encoder gives log odds for each topic, then for having none, then for having any fault.
NO_TOPIC, ANY_FAULT, OUTPUTS = len(TOPICS), len(TOPICS) + 1, len(TOPICS) + 2
MAX_TOPICS = 3

Topics = tuple[str, ...]


def has_fault(topics: Iterable[str]) -> bool:
    return not _FAULTS.isdisjoint(topics)


_FAULTS = frozenset(FAULTS)
