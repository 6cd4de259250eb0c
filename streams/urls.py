"""Where a secret may be sent."""

from urllib.parse import urlsplit


def insist_on_tls(setting: str, url: str) -> None:
    parts = urlsplit(url)
    if parts.scheme != "https" and (parts.scheme, parts.hostname) not in (("http", "127.0.0.1"), ("http", "localhost")):
        raise ValueError(f"{setting} must start with https://, so that no token travels in the clear")
