"""App versions: their order, how long one is new, and which of them were releases. Both streams go by these."""

import re
from collections.abc import Iterable, Iterator

from models.time import DAY_US

_NEW_FOR_US = 7 * DAY_US


def release_order(version: str) -> list[int]:
    """The leading numbers of a version. What follows them, such as a build, is left out.

    >>> release_order("") < release_order("v4.9") < release_order("4.10") == release_order("4.10.0 (812)")
    True
    """
    dotted = re.search(r"\d{1,18}(\.\d{1,18})*", version)
    numbers = [int(part) for part in dotted[0].split(".")] if dotted else []
    while numbers and not numbers[-1]:
        numbers.pop()
    return numbers


def is_new(first_seen_us: int, at_us: int) -> bool:
    """While it is, a version is also tested on its own."""
    return at_us - first_seen_us < _NEW_FOR_US


def releases(first_seen_us: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """The versions that were higher than any before. People who have not updated still name old ones.

    >>> list(releases([(3, "1.9"), (1, "2.0"), (5, "2.1"), (4, "2.1")]))
    [(1, '2.0'), (4, '2.1')]
    """
    highest: list[int] = []
    for at_us, name in sorted(first_seen_us):
        if (order := release_order(name)) > highest:
            highest = order
            yield at_us, name
