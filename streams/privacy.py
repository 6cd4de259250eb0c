"""Device ids reach the store only as keyed hashes."""

import re
from hashlib import blake2b

import numpy as np
import polars as pl
from msgspec import structs

from streams.records import Reject

# Also finds the id in a record that is cut short or is not JSON.
_DEVICE_ID = re.compile(r"""(device_id["']?\s*[:=]\s*)("(?:[^"\\]|\\.)*"?|'[^']*'?|[^,}\s]+)""", re.IGNORECASE)


def hash_devices(events: pl.DataFrame, key: bytes) -> pl.Series:
    """One 64-bit number for each app and device, so that a device cannot be followed from app to app."""
    keyed = blake2b(key=key, digest_size=8)

    def digest(identity: bytes) -> bytes:
        hasher = keyed.copy()
        hasher.update(identity)
        return hasher.digest()

    identities = events.select(pl.concat_str("app_id", "device_id", separator="\0").cast(pl.Binary)).to_series()
    return pl.Series("device", np.frombuffer(b"".join(map(digest, identities.to_list())), "<i8"))


def conceal(reject: Reject, key: bytes) -> Reject:
    def hashed(match: re.Match[str]) -> str:
        return f'{match[1]}"hash:{blake2b(match[2].encode(), key=key, digest_size=8).hexdigest()}"'

    return structs.replace(reject, record=_DEVICE_ID.sub(hashed, reject.record))
