"""A dead man's switch: another service pages when these calls stop."""

import logging

import httpx

from foreshock.notify.channel import TIMEOUT_S

log = logging.getLogger(__name__)


async def beat(url: str) -> None:
    """The URL is a secret, so no error quotes it."""
    try:
        async with httpx.AsyncClient(timeout=TIMEOUT_S) as client:
            answer = await client.get(url)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        log.warning("the heartbeat did not arrive: %s", type(error).__name__)
        return
    if answer.is_error:
        log.warning("the heartbeat was refused: HTTP %d", answer.status_code)
