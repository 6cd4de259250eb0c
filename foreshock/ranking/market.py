"""A simulated app market with planted quality and biased ratings.

Each user likes or dislikes an app, by its quality, and then installs, updates and removes it accordingly. Much else
moves the same signals: an app's category, its own churn and release pace, and events that the log misses.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from models.events.actions import ACTIONS, INSTALL, UNINSTALL, UPDATE
from models.events.sequences import Integers
from models.ranking.features import Flags, Floats
from models.time import DAY_US, SECOND_US

_START_US = 1_777_593_600 * SECOND_US  # 2026-05-01
_DAYS = 150
_MOST_ACTIONS = 8
# Per category: its share of apps, its log-odds of being removed, and how much more often its dislikers rate.
_CATEGORIES = {
    "games": (0.35, 0.3, 2.2),
    "tools": (0.25, 0.1, 1.0),
    "social": (0.15, -0.3, 1.2),
    "shopping": (0.15, 0.0, 1.0),
    "news": (0.10, -0.2, 0.5),
}


@dataclass(frozen=True)
class MarketShape:
    apps: int = 3000
    median_devices: float = 40
    # The correlation of quality with log size. The paper's market had a negative one.
    quality_sells: float = 0.2
    # The spread, in log-odds, of an app's churn for reasons other than quality.
    churn_noise: float = 0.4
    # Ratings gather over years and the log covers months, so this is far above the share of users who rate.
    ratings_per_device: float = 0.1
    # The share of apps, all below average, that buy likes.
    cheats: float = 0.02


@dataclass(frozen=True)
class Market:
    events: pl.DataFrame  # As `streams.records.app_events` gives them.
    ratings: pl.DataFrame  # app_id, likes, dislikes, category
    truth: pl.DataFrame  # app_id, quality, cheat, and settled_like_rate: what its ratings come to on average

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.events.select(
            "app_id",
            "device_id",
            action=pl.col("action").replace_strict(dict(enumerate(ACTIONS))),
            at=pl.col("at_us").cast(pl.Datetime("us", "UTC")),
        ).write_parquet(folder / "events.parquet")
        self.ratings.write_csv(folder / "ratings.csv")
        self.truth.write_csv(folder / "truth.csv")


def simulate(shape: MarketShape, seed: int) -> Market:
    rng = np.random.default_rng(seed)
    quality, luck, churn_luck = rng.standard_normal((3, shape.apps))
    size = shape.quality_sells * quality + np.sqrt(1 - shape.quality_sells**2) * luck
    devices = np.ceil(shape.median_devices * np.exp(1.4 * size.clip(max=3.5))).astype(np.int64)
    shares, category_churn, harshness = np.array(list(_CATEGORIES.values())).T
    category = rng.choice(len(shares), shape.apps, p=shares)
    liked_share = expit(0.8 + quality)
    app_ids = pl.Series("app_id", [f"com.example.app{index:06}" for index in range(shape.apps)])

    app = np.repeat(np.arange(shape.apps), devices)
    churn = category_churn[category] + shape.churn_noise * churn_luck
    release_days = rng.lognormal(np.log(25), 0.6, shape.apps)
    user, action, at_us = _histories(rng, rng.random(len(app)) < liked_share[app], churn[app], release_days[app])
    # A few devices try many apps, and most try few.
    device = (len(app) * rng.random(len(app)) ** 1.5).astype(np.int64)
    events = pl.DataFrame(
        {"app_id": app_ids.gather(app[user]), "device_id": device[user], "action": action, "at_us": at_us},
        schema_overrides={"action": pl.Int8},
    ).with_columns(pl.format("d{}", "device_id").alias("device_id"), platform=pl.lit(""), app_version=pl.lit(""))

    # Dislikers speak up more in some categories and about famous apps. Friends and bought likes weigh on small apps.
    raters = devices * shape.ratings_per_device * rng.lognormal(0, 0.8, shape.apps)
    cheat = (quality < 0) & (rng.random(shape.apps) < 2 * shape.cheats)
    likes = raters * liked_share + 0.7 + cheat * rng.lognormal(np.log(150), 0.7, shape.apps)
    dislikes = raters * (1 - liked_share) * harshness[category] * np.exp(0.25 * size)
    ratings = {"likes": rng.poisson(likes), "dislikes": rng.poisson(dislikes)}
    return Market(
        events.sort("at_us", maintain_order=True),
        pl.DataFrame({"app_id": app_ids, **ratings, "category": np.array(list(_CATEGORIES))[category]}),
        pl.DataFrame(
            {"app_id": app_ids, "quality": quality, "cheat": cheat, "settled_like_rate": likes / (likes + dislikes)}
        ),
    )


def _histories(
    rng: np.random.Generator, likes: Flags, churn: Floats, release_days: Floats
) -> tuple[Integers, Integers, Integers]:
    """Every user's logged actions, one step of all users at a time: the user, the action and its time."""
    users = len(likes)
    # Some had the app before the log began. New ones come mostly in the evening.
    logged = rng.random(users) < 0.8
    day = rng.integers(0, _DAYS, users) * logged + rng.triangular(0.25, 0.85, 1.05, users)
    action, active = np.full(users, INSTALL), np.ones(users, np.bool_)
    steps = []
    for _ in range(_MOST_ACTIONS):
        kept = np.flatnonzero(active & logged & (day < _DAYS))
        steps.append((kept, action[kept], _START_US + (day[kept] * DAY_US).astype(np.int64)))

        gone = action == UNINSTALL
        leaves = ~gone & (rng.random(users) < expit(churn + np.where(likes, -2.0, 0.2)))
        active &= leaves | (rng.random(users) < np.where(gone, np.where(likes, 0.3, 0.04), np.where(likes, 0.6, 0.3)))
        at_once = leaves & logged & (action == INSTALL) & (rng.random(users) < np.where(likes, 0.2, 0.55))
        # People tidy their phones at about the same time of day.
        routine = np.ceil(rng.exponential(np.where(leaves, 12, release_days))) + rng.normal(0, 0.1, users)
        day = day + np.where(at_once, rng.lognormal(np.log(0.06), 1.4, users), routine)
        action = np.select([gone, leaves], [INSTALL, UNINSTALL], UPDATE)
        logged = rng.random(users) < 0.93
    user, action, at_us = map(np.concatenate, zip(*steps, strict=True))
    return user, action, at_us
