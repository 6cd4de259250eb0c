"""The ratings of each new version. A staged release can be bad long before it moves the app's total."""

from msgspec import Struct

from models import releases
from models.time import DAY_US

_MAX_VERSIONS = 24
# A stray review from an old or a test version is no release.
_RELEASE_US, _RELEASE_REVIEWS = 4 * DAY_US, 5


class VersionRatings(Struct, gc=False, array_like=True):
    first_seen_us: int
    reviews: int = 0
    complaints: int = 0
    has_paged: bool = False
    #: The reviews that are ratings without text.
    bare: int = 0

    def is_new(self, at_us: int) -> bool:
        return releases.is_new(self.first_seen_us, at_us)


def released_us(versions: dict[str, VersionRatings], at_us: int) -> int | None:
    """When the first of the last days' releases came, if there was one."""
    in_use = (version.first_seen_us for version in versions.values() if version.reviews >= _RELEASE_REVIEWS)
    return min((first_us for first_us in in_use if at_us - first_us < _RELEASE_US), default=None)


def note_version(versions: dict[str, VersionRatings], name: str, at_us: int, is_fresh: bool, is_bare: bool) -> None:
    """Count a review. Old reviews tell when a version began, but push out no version that is in use."""
    if is_fresh:
        version = versions[name] = versions.pop(name) if name in versions else VersionRatings(at_us)
        version.reviews += 1
        version.bare += is_bare
        if len(versions) > _MAX_VERSIONS:
            del versions[next(iter(versions))]
    if name in versions:
        versions[name].first_seen_us = min(versions[name].first_seen_us, at_us)
