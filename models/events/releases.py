"""A release code names an event's platform and version in one int64, without a table that grows with the versions."""

from functools import lru_cache
from hashlib import blake2b

from models.events.arrays import Ints

#: An app's first platforms keep their names. Any further ones share the last place, as OTHER_PLATFORM.
MAX_PLATFORMS = 16
OTHER_PLATFORM = "other"
NO_VERSION = 0


@lru_cache(maxsize=4096)
def version_code(version: str) -> int:
    return int.from_bytes(blake2b(version.encode(), digest_size=7).digest()) if version else NO_VERSION


def release_code(platforms: list[str], platform: str, version: str) -> int:
    """Adds the platform to the app's list if it is new."""
    if platform not in platforms and len(platforms) >= MAX_PLATFORMS - 1:
        platform = OTHER_PLATFORM
    if platform not in platforms:
        platforms.append(platform)
    return version_code(version) * MAX_PLATFORMS + platforms.index(platform)


def platform_of(release: Ints) -> Ints:
    return release & (MAX_PLATFORMS - 1)


def version_of(release: Ints) -> Ints:
    return release // MAX_PLATFORMS
