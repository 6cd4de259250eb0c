"""A destination as the settings give it."""

from pydantic import BaseModel, SecretStr

from models.alerts.lifecycle import Severity


class Route(BaseModel, extra="forbid"):
    url: SecretStr
    #: `*` stands for any characters.
    apps: tuple[str, ...] = ("*",)
    severities: tuple[Severity, ...] = ()
