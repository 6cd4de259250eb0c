"""Where the brokers are, and what the topics are called."""

import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaConnectionError, KafkaError, TopicAlreadyExistsError, for_code
from msgspec import Struct

from encoders.errors import ForeshockError

INPUTS = ("reviews", "app-events")
OUTPUTS = ("predictions", "alerts", "dead-letters")

_REQUEST_TIMEOUT_MS = 10_000
_MAX_REPLICAS = 3


class Security(Struct, frozen=True):
    """How to prove who is who. A user name or a certificate turns TLS on, so that no password travels in the clear."""

    tls: bool | None = None
    ca_file: str | None = None
    certificate_file: str | None = None
    key_file: str | None = None
    mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"] = "SCRAM-SHA-512"
    username: str | None = None
    password: str | None = None

    def __post_init__(self) -> None:
        if bool(self.username) != bool(self.password):
            raise ValueError("give both username and password")

    def __repr__(self) -> str:
        return f"Security(username={self.username!r})"

    def client_options(self) -> dict[str, Any]:
        tls = bool(self.username or self.ca_file or self.certificate_file) if self.tls is None else self.tls
        protocol = ("SASL_" if self.username else "") + ("SSL" if tls else "PLAINTEXT")
        options: dict[str, Any] = {"security_protocol": protocol, "ssl_context": self._tls_context() if tls else None}
        if self.username:
            options |= {
                "sasl_mechanism": self.mechanism,
                "sasl_plain_username": self.username,
                "sasl_plain_password": self.password,
            }
        return options

    def _tls_context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.certificate_file:
                context.load_cert_chain(self.certificate_file, self.key_file)
        except OSError as error:
            raise ForeshockError(f"cannot load the certificate files in kafka_security: {error.strerror}") from None
        return context


@dataclass(frozen=True)
class Cluster:
    servers: tuple[str, ...]
    topic_prefix: str = "foreshock"
    partitions: int = 6
    security: Security = field(default_factory=Security)

    def topic(self, name: str) -> str:
        return f"{self.topic_prefix}.{name}"

    @property
    def client_options(self) -> dict[str, Any]:
        return {
            "bootstrap_servers": list(self.servers),
            "client_id": "foreshock",
            "request_timeout_ms": _REQUEST_TIMEOUT_MS,
            **self.security.client_options(),
        }

    @contextmanager
    def explaining(self) -> Iterator[None]:
        where = ",".join(self.servers)
        try:
            yield
        except (KafkaConnectionError, OSError):
            raise ForeshockError(
                f"cannot reach Kafka at {where}: check the address, that it runs, and kafka_security"
            ) from None
        except KafkaError as error:
            raise ForeshockError(f"Kafka at {where} failed: {error}") from None

    async def create_topics(self, names: tuple[str, ...]) -> None:
        """Create those that are missing. Topics that exist stay as they are."""
        async with self._admin() as admin:
            missing = sorted({self.topic(name) for name in names} - set(await admin.list_topics()))
            if not missing:
                return
            replicas = min(_MAX_REPLICAS, len((await admin.describe_cluster())["brokers"]))
            answer = await admin.create_topics([NewTopic(topic, self.partitions, replicas) for topic in missing])
        for topic, code, *_ in answer.topic_errors:
            if code not in (0, TopicAlreadyExistsError.errno):
                raise ForeshockError(f"cannot create the topic {topic}: {for_code(code).message}")

    async def partitions_of(self, names: tuple[str, ...]) -> list[TopicPartition]:
        async with self._admin() as admin:
            topics = sorted({self.topic(name) for name in names} & set(await admin.list_topics()))
            described = await admin.describe_topics(topics) if topics else []
        return sorted(TopicPartition(t["topic"], p["partition"]) for t in described for p in t["partitions"])

    @asynccontextmanager
    async def _admin(self) -> AsyncIterator[AIOKafkaAdminClient]:
        admin = AIOKafkaAdminClient(**self.client_options)
        with self.explaining():
            try:
                await admin.start()
                yield admin
            finally:
                await admin.close()
