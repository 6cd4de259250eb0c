"""Which feed each review belongs to, and how far it shows that feed to have come."""

from collections.abc import Mapping, Sequence

import numpy as np

from models.reviews.review import Posted
from models.reviews.state import ReviewState
from models.watermarks import Tolerance, trusted_times

# Stores date their reviews, so few are wrong, and a small app's come at any pace.
_TOLERANCE = Tolerance(records=5, minutes=60, spreads=20)


def date_feeds(states: Mapping[str, ReviewState], posts: Sequence[Posted], backfill: bool) -> None:
    """Fill in each post's `feed` and `trusted_us`. The watermarks move later, as the posts are applied one by one."""
    feeds: dict[tuple[str, str], int] = {}
    places = []
    for post in posts:
        review = post.review
        post.feed = states[review.app_id].feed_named(review.store or review.platform)
        places.append(feeds.setdefault((review.app_id, post.feed), len(feeds)))
    trusted_us = trusted_times(
        [states[app_id].watermarks[feed] for app_id, feed in feeds],
        np.array(places, np.int64),
        np.array([post.review.updated_at_us for post in posts], np.int64),
        np.array([post.received_at_us for post in posts], np.int64),
        _TOLERANCE,
        backfill,
    )
    for post, own_us in zip(posts, trusted_us.tolist(), strict=True):
        post.trusted_us = own_us
