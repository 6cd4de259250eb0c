"""The settings that decide results: how sensitive each detector is, in general and for single apps."""

from contextlib import suppress
from typing import Any

from msgspec import Struct

from models.alerts.paging.policy import PagingPolicy
from models.detectors.quality_drop.rules import QualityRules
from models.detectors.review_spike import ReviewRules
from models.votes import VoteModel
from streams.pipeline.transaction import Pipeline
from streams.store import Store


class AppRules(Struct, frozen=True, forbid_unknown_fields=True):
    quality: QualityRules = QualityRules()
    reviews: ReviewRules = ReviewRules()


class Rules(AppRules, frozen=True):
    paging: PagingPolicy = PagingPolicy()
    # What single apps do differently. A rule that an app leaves out keeps the general value.
    apps: dict[str, AppRules] = {}

    def pipeline(self, store: Store, model: VoteModel) -> Pipeline:
        return Pipeline(
            store,
            model,
            quality_rules=lambda app_id: self.apps.get(app_id, self).quality,
            review_rules=lambda app_id: self.apps.get(app_id, self).reviews,
        )


def inherit(given: dict[str, Any]) -> None:
    """Fill each app's tables from the general ones, before any is checked."""
    apps = given.get("apps")
    for app in apps.values() if isinstance(apps, dict) else ():
        for name in given.keys() & AppRules.__struct_fields__:
            with suppress(TypeError, AttributeError):  # The check says what is wrong with either table.
                app[name] = given[name] | app.get(name, {})
