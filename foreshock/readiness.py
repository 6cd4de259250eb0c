"""What an app still needs before each kind of alert can fire."""

from foreshock.times import moment
from streams.store.statistics import App


def lacks(app: App, streams: set[str]) -> dict[str, str | None]:
    """By kind of alert; None if it can fire. `streams` are those that the app's sources give."""
    no_reviews = None if app.reviews.reviews or "reviews" in streams else "reviews: add a store as a source"
    return {
        "prominent_issue": no_reviews,
        "review_spike": no_reviews or _review_history(app),
        "quality_drop": _uninstall_history(app, "app events" in streams),
        "source_silent": None if streams else "a polled source",
    }


def _review_history(app: App) -> str | None:
    complaints = app.complaints()
    if complaints.usual_per_day is not None:
        return None
    return f"a week of reviews{_until(complaints.learning_until_us)}: `foreshock backfill` an export, or wait"


def _uninstall_history(app: App, has_source: bool) -> str | None:
    platforms = app.events.quality()
    if any(platform.status == "watching" for platform in platforms):
        return None
    if learning := [platform for platform in platforms if platform.status == "learning"]:
        return f"more uninstalls to learn from{_until(learning[0].learning_until_us)}: `foreshock backfill`, or wait"
    if app.events.clock_us:
        return "uninstalls, and none has come: Firebase reports them for Android only"
    return "installs and uninstalls" + (", and none has come yet" if has_source else ": add Firebase as a source")


def _until(time_us: int | None) -> str:
    return f" (until {moment(time_us):%F})" if time_us else ""
