"""How sensitive the `quality_drop` alert is for one app."""

from typing import Annotated

from msgspec import Meta, Struct


class QualityRules(Struct, frozen=True, forbid_unknown_fields=True):
    #: At most this many critical alerts a year on an app whose quality does not change.
    false_pages_per_year: Annotated[float, Meta(gt=0, le=365)] = 1.0
    #: The same for warnings.
    false_warnings_per_year: Annotated[float, Meta(gt=0, le=365)] = 6.0
    #: The smallest rise worth an alert, as a part of the usual rate: 0.25 is from 16% to 20%.
    min_rise: Annotated[float, Meta(gt=0)] = 0.25
    #: The fewest uninstalls beyond the usual number that are worth an alert.
    min_extra_uninstalls: Annotated[int, Meta(ge=1)] = 10
    #: A rate that stays up for this long becomes the usual rate, and its alert resolves.
    accept_after_days: Annotated[int, Meta(ge=5, le=28)] = 7
