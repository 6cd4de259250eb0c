"""The settings that decide results: how sensitive each detector is, in general and for single apps."""

from contextlib import suppress
from typing import Annotated, Any

import msgspec
from pydantic import BaseModel, PlainValidator, model_validator

from models.alerts.paging import PagingRules
from models.detectors.quality_drop.rules import QualityRules
from models.detectors.review_spike import ReviewRules
from models.votes import VoteModel
from streams.pipeline.transaction import Pipeline
from streams.store import Store


def section(rules: type[msgspec.Struct]) -> PlainValidator:
    """A table of settings whose names, defaults and bounds are those of the struct that the code uses."""

    def convert(table: Any) -> Any:
        if unknown := isinstance(table, dict) and table.keys() - rules.__struct_fields__:
            raise ValueError(f"there is no setting {min(unknown)}")
        return msgspec.convert(table, rules, strict=False)

    return PlainValidator(convert)


class AppRules(BaseModel, extra="forbid"):
    quality: Annotated[QualityRules, section(QualityRules)] = QualityRules()
    reviews: Annotated[ReviewRules, section(ReviewRules)] = ReviewRules()


class Rules(AppRules):
    paging: Annotated[PagingRules, section(PagingRules)] = PagingRules()
    # What single apps do differently. A rule that an app leaves out keeps the general value.
    apps: dict[str, AppRules] = {}

    @model_validator(mode="before")
    @classmethod
    def _inherit(cls, given: dict[str, Any]) -> dict[str, Any]:
        apps = given.get("apps")
        for app in apps.values() if isinstance(apps, dict) else ():
            for name in AppRules.model_fields.keys() & given.keys():
                with suppress(TypeError, AttributeError):  # Validation says what is wrong with either table.
                    app[name] = given[name] | app.get(name, {})
        return given

    def pipeline(self, store: Store, model: VoteModel) -> Pipeline:
        return Pipeline(
            store,
            model,
            quality_rules=lambda app_id: self.apps.get(app_id, self).quality,
            review_rules=lambda app_id: self.apps.get(app_id, self).reviews,
            paging_rules=self.paging,
        )
