"""The three ways to list an app's reviews: where the pages are, and how to sign in."""

import asyncio
from collections.abc import AsyncIterator
from itertools import count
from pathlib import Path
from typing import Any

from models.time import SECOND_US
from streams.clock import now_us
from streams.files.shapes import Row, connect_row, feed_rows, play_row
from streams.sources import config
from streams.sources.base import SourceError
from streams.sources.google import ServiceAccount
from streams.sources.http import Caller
from streams.sources.reviews import ReviewSource

_APPLE_TOKEN_LIFE_S = 600
# A quiet week at Play is an answer with nothing else in it.
_PAGING = {"pageInfo", "tokenPagination"}


class GooglePlay(ReviewSource):
    service = "Google Play"
    # Of 200, so that `check` finds some left.
    requests_per_hour, max_pages = 190, 100
    keeps_ids = may_be_empty = True
    advice = {
        401: "make a new key for the service account",
        403: "enable the Google Play Android Developer API, and in Play Console invite the service account "
        'with the permission "Reply to reviews"',
        404: "check the package name",
    }

    def __init__(self, settings: config.GooglePlay) -> None:
        super().__init__(f"google_play:{settings.package}", settings.app_id or settings.package, settings)
        self._url = f"{settings.url}/androidpublisher/v3/applications/{settings.package}/reviews"
        self._account = ServiceAccount(settings.key_file, "https://www.googleapis.com/auth/androidpublisher")
        self.signer = self._sign

    async def pages(self, caller: Caller) -> AsyncIterator[list[Row]]:
        after: dict[str, str] = {}
        while True:
            page = await caller.get(self._url, maxResults=100, **after)
            yield list(map(play_row, self._part(page, "reviews", list, required=not page.keys() <= _PAGING)))
            if not (token := self._part(page, "tokenPagination", dict).get("nextPageToken")):
                return
            after = {"token": token}

    async def _sign(self, renew: bool) -> str:
        return (await asyncio.to_thread(self._account.token, renew))[0]


class AppStoreConnect(ReviewSource):
    service = "App Store Connect"
    # A key has 3,600, for all its apps and for whatever else uses it.
    requests_per_hour, max_pages = 150, 50
    advice = {
        401: "check key_id, issuer_id, the key file and this machine's clock",
        403: "give the key a role that may read reviews, such as App Manager",
        404: "check apple_id, the number in the app's App Store address",
    }

    def __init__(self, settings: config.AppStoreConnect) -> None:
        super().__init__(f"app_store_connect:{settings.apple_id}", config.apple_app(settings), settings)
        self._settings = settings
        self.signer = self._sign

    async def pages(self, caller: Caller) -> AsyncIterator[list[Row]]:
        url = f"{self._settings.url}/v1/apps/{self._settings.apple_id}/customerReviews?sort=-createdDate&limit=200"
        while url:
            if not url.startswith(f"{self._settings.url}/"):
                raise SourceError(f"{self.service} named a next page on another host, which must not get the token")
            page = await caller.get(url)
            yield list(map(connect_row, self._part(page, "data", list, required=True)))
            url = str(self._part(page, "links", dict).get("next") or "")

    async def _sign(self, renew: bool) -> str:
        import jwt

        settings, now_s = self._settings, now_us() // SECOND_US
        claims: dict[str, Any] = {"iat": now_s, "exp": now_s + _APPLE_TOKEN_LIFE_S, "aud": "appstoreconnect-v1"}
        claims |= {"iss": settings.issuer_id} if settings.issuer_id else {"sub": "user"}
        try:
            return jwt.encode(claims, Path(settings.key_file).read_bytes(), "ES256", {"kid": settings.key_id})
        except OSError as error:
            raise SourceError(f"cannot read {settings.key_file}: {error.strerror}", lasting=True) from None
        except (ValueError, TypeError, jwt.PyJWTError):
            raise SourceError(f"{settings.key_file} is not an App Store Connect .p8 key", lasting=True) from None


class AppStoreFeed(ReviewSource):
    service = "Apple's feed"
    # Apple states no quota, and refuses an eleventh page.
    requests_per_hour, max_pages = 120, 10
    advice = dict.fromkeys((400, 404), "check apple_id and the country")

    def __init__(self, settings: config.AppStoreFeed, country: str) -> None:
        super().__init__(f"app_store_feed:{settings.apple_id}:{country}", config.apple_app(settings), settings)
        self._settings = settings
        self._country = country

    async def pages(self, caller: Caller) -> AsyncIterator[list[Row]]:
        for number in count(1):
            path = f"{self._country}/rss/customerreviews/page={number}/id={self._settings.apple_id}/sortby=mostrecent"
            page = await caller.get(f"{self._settings.url}/{path}/json")
            rows = feed_rows(self._part(page, "feed", dict, required=True))
            yield [row | {"country": self._country, "url": None} for row in rows]
            if not rows:
                return
