"""Settings, from flags, `FORESHOCK_*` variables and `foreshock.toml`, in that order."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import msgspec
from pydantic import BeforeValidator, Field, SecretStr, ValidationError
from pydantic.fields import FieldInfo
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
    TomlConfigSettingsSource,
)

from foreshock.errors import ForeshockError
from foreshock.notify.route import Route
from foreshock.ranking.model_file import load_model as load_like_model
from foreshock.rules import Rules, section
from models.ranking.model import LikeRateModel
from streams.kafka.security import Security
from streams.sources.config import Sources
from streams.store.retention import Retention

if TYPE_CHECKING:
    from streams.kafka.cluster import Cluster

FILE = "foreshock.toml"

_SERVER = r"(\[[0-9a-fA-F:]+\]|[\w.-]+):\d{1,5}"
_ADVICE = {
    "kafka": "give HOST:PORT, or several with commas between",
    "token": "give 16 or more random characters",
    "public_url": "give the page's address, such as https://foreshock.example.com",
}


def _words(value: object) -> object:
    """One variable holds several URLs with spaces between."""
    return value.split() if isinstance(value, str) else value


class _Variables(EnvSettingsSource):
    def field_is_complex(self, field: FieldInfo) -> bool:
        """Let FORESHOCK_RETENTION__DEVICE_DAYS reach into a section."""
        return isinstance(field.default, msgspec.Struct) or super().field_is_complex(field)


class Settings(BaseSettings, Rules):
    model_config = SettingsConfigDict(env_prefix="FORESHOCK_", env_nested_delimiter="__", env_ignore_empty=True)

    store: SecretStr = SecretStr("foreshock.db")
    model: str | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"

    kafka: Annotated[str, Field(pattern=rf"^{_SERVER}(,{_SERVER})*$")] | None = None
    topic_prefix: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,200}$")] = "foreshock"
    partitions: Annotated[int, Field(ge=1, le=1_000)] = 6
    kafka_security: Annotated[Security, section(Security)] = Security()

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65_535)] = 8750
    token: Annotated[SecretStr, Field(min_length=16)] | None = None

    notify: Annotated[list[SecretStr], NoDecode, BeforeValidator(_words)] = []
    destinations: dict[Annotated[str, Field(pattern=r"^[\w-]{1,64}$")], Route] = {}
    public_url: Annotated[str, Field(pattern=r"^https?://[^\s<>|?#]{1,500}$")] | None = None
    like_model: Path | None = None

    sources: Annotated[Sources, section(Sources)] = Sources()
    retention: Annotated[Retention, section(Retention)] = Retention()

    @property
    def token_text(self) -> str | None:
        return self.token.get_secret_value() if self.token else None

    @property
    def local_url(self) -> str:
        """Where this machine reaches the monitor that `run` starts."""
        return http_url("localhost" if self.host in ("0.0.0.0", "::") else self.host, self.port)

    @property
    def cluster(self) -> "Cluster | None":
        if not self.kafka:
            return None
        from streams.kafka.cluster import Cluster

        return Cluster(tuple(self.kafka.split(",")), self.topic_prefix, self.partitions, self.kafka_security)

    def like_rates(self) -> LikeRateModel | None:
        return load_like_model(self.like_model) if self.like_model else None

    def without_outside(self) -> Self:
        """The same, but reading from and writing to no other system: simulated data must not reach real ones."""
        return self.model_copy(update={"kafka": None, "sources": Sources(), "notify": [], "destinations": {}})

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, _Variables(settings_cls), TomlConfigSettingsSource(settings_cls, FILE)


def http_url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def load_settings(**flags: Any) -> Settings:
    """Flags that were not given are None."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except (tomllib.TOMLDecodeError, UnicodeError, OSError) as error:
        raise ForeshockError(f"cannot read {FILE}: {error}") from None
    except SettingsError as error:
        raise ForeshockError(f"bad setting: {error}") from None
    except ValidationError as error:
        # The value is left out, as it may be a secret.
        fault = error.errors()[0]
        name = ".".join(map(str, fault["loc"]))
        problem = _ADVICE.get(name) or fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            problem = "there is no such setting"
        raise ForeshockError(f"bad setting {name}: {problem}") from None
