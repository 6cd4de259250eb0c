"""How the clients and the brokers authenticate. Every command reads these settings, so no Kafka client is imported."""

import ssl
from typing import Any, Literal

from msgspec import Struct

from foreshock.errors import ForeshockError
from streams.urls import insist_on_tls


class Security(Struct, frozen=True, forbid_unknown_fields=True):
    """A user name, token or certificate turns TLS on, so that no secret travels in the clear."""

    tls: bool | None = None
    ca_file: str | None = None
    certificate_file: str | None = None
    key_file: str | None = None
    #: Left out, OAUTHBEARER if there is a token, else SCRAM-SHA-512.
    mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN", "OAUTHBEARER"] | None = None
    #: With `token_url`, these are the OAuth client's id and secret.
    username: str | None = None
    password: str | None = None
    token_url: str | None = None
    scope: str | None = None
    #: A token that something else keeps fresh.
    token_file: str | None = None
    extensions: dict[str, str] = {}

    def __post_init__(self) -> None:
        if bool(self.username) != bool(self.password):
            raise ValueError("give both username and password")
        if self.mechanism and (self.mechanism == "OAUTHBEARER") != self.has_tokens:
            raise ValueError("the mechanism OAUTHBEARER, and no other, takes token_url or token_file")
        if self.token_url:
            insist_on_tls("token_url", self.token_url)
            if self.token_file or not self.username:
                raise ValueError(
                    "with token_url, give the client's id and secret as username and password, and no file"
                )

    @property
    def has_tokens(self) -> bool:
        return bool(self.token_url or self.token_file)

    def __repr__(self) -> str:
        return f"Security(username={self.username!r})"

    def client_options(self) -> dict[str, Any]:
        has_sasl = bool(self.username) or self.has_tokens
        tls = bool(has_sasl or self.ca_file or self.certificate_file) if self.tls is None else self.tls
        protocol = ("SASL_" if has_sasl else "") + ("SSL" if tls else "PLAINTEXT")
        options: dict[str, Any] = {"security_protocol": protocol, "ssl_context": self._tls_context() if tls else None}
        if self.has_tokens:
            options["sasl_mechanism"] = "OAUTHBEARER"
        elif self.username:
            options |= {
                "sasl_mechanism": self.mechanism or "SCRAM-SHA-512",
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
