"""A destination as the settings give it."""

from msgspec import Struct

from foreshock.secret import Secret
from models.alerts.lifecycle import Severity


class DestinationConfig(Struct, frozen=True, forbid_unknown_fields=True):
    url: Secret
    #: `*` stands for any characters.
    apps: tuple[str, ...] = ("*",)
    severities: tuple[Severity, ...] = ()
