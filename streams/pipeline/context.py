"""What a stream's function is given beside its records and its apps' states."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection

from models.detectors.quality_drop.rules import QualityRules
from models.detectors.review_spike import ReviewRules
from streams.pipeline.parallel import WorkerPool


@dataclass(frozen=True, kw_only=True)
class BatchContext:
    #: The batch's transaction.
    db: Connection
    pool: WorkerPool
    review_rules: Callable[[str], ReviewRules]
    quality_rules: Callable[[str], QualityRules]
    device_key: bytes
    is_backfill: bool
