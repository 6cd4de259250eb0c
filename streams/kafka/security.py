"""How the clients and the brokers authenticate. Every command reads these settings, so no Kafka client is imported."""

import ssl
from typing import Any, Literal

from msgspec import Struct

from foreshock.errors import ForeshockError


class Security(Struct, frozen=True, forbid_unknown_fields=True):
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
