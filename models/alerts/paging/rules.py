"""Limits on what reaches people, over all apps."""

from fnmatch import fnmatchcase
from typing import Annotated

from msgspec import Meta, Struct


class PagingRules(Struct, frozen=True, forbid_unknown_fields=True):
    #: The apps whose alerts reach people. `*` stands for any characters.
    watch: tuple[str, ...] = ("*",)
    #: The most pages in any 24 hours. Further ones go out as warnings.
    pages_per_day: Annotated[int, Meta(ge=0)] = 20
    #: The most warnings in any 24 hours. Further ones are only stored.
    warnings_per_day: Annotated[int, Meta(ge=0)] = 100
    #: App ids that are one product, such as its Android and iOS apps, by the product's name.
    products: dict[str, tuple[str, ...]] = {}

    def watches(self, app_id: str) -> bool:
        return any(fnmatchcase(app_id, pattern) for pattern in self.watch)

    def product(self, app_id: str) -> set[str]:
        """The app and those that are grouped with it."""
        return {app_id}.union(*(app_ids for app_ids in self.products.values() if app_id in app_ids))
