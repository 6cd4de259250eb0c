"""Give each feed a watermark, each review the time at which it counts, and early vote counts a place to wait."""

import struct
from typing import Any

import msgspec
import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_EVENT_BYTES, _CUT = 16, 3


def upgrade() -> None:
    op.create_table(
        "early_counts",
        sa.Column("app_id", sa.Text(), primary_key=True),
        sa.Column("review_id", sa.Text(), primary_key=True),
        sa.Column("observed_at_us", sa.BigInteger(), primary_key=True),
        sa.Column("votes", sa.Integer(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("received_at_us", sa.BigInteger(), nullable=False),
    )
    op.drop_index("reviews_by_time", "reviews")
    op.add_column("reviews", sa.Column("counted_at_us", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("reviews", sa.Column("is_bare", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.execute("UPDATE reviews SET counted_at_us = updated_at_us, is_bare = (text = '' AND title = '')")
    op.create_index("reviews_by_time", "reviews", ["app_id", "counted_at_us", "rating", "is_bare"])
    _mark_cut_histories()
    _upgrade_states()


def _mark_cut_histories() -> None:
    """Any history of 32 events or more may have lost its oldest. It is exact from its fourth on."""
    db, devices = op.get_bind(), sa.table("devices", sa.column("device"), sa.column("history", sa.LargeBinary))
    long = sa.select(devices).where(sa.func.length(devices.c.history) >= 32 * _EVENT_BYTES)
    for device, history in db.execute(long).all():
        cut_us = (struct.unpack_from("<q", history, 3 * _EVENT_BYTES)[0] >> 2) + 1
        marked = struct.pack("<qq", cut_us * 4 + _CUT, 0) + history
        db.execute(devices.update().where(devices.c.device == device), {"history": marked})


def _upgrade_states() -> None:
    db = op.get_bind()
    states = sa.table("app_states", sa.column("state", sa.LargeBinary), sa.column("app_id"), sa.column("stream"))
    for stream, table, time in ("reviews", "reviews", "updated_at_us"), ("app-events", "devices", "last_at_us"):
        rows = db.exec_driver_sql(f"SELECT app_id, count(*), min({time}) FROM {table} GROUP BY app_id")
        kept = {app_id: (count, oldest_us) for app_id, count, oldest_us in rows}
        of_stream = states.c.stream == stream
        for app_id in db.scalars(sa.select(states.c.app_id).where(of_stream, states.c.state.is_not(None))).all():
            own = of_stream & (states.c.app_id == app_id)
            state = msgspec.msgpack.decode(db.execute(sa.select(states.c.state).where(own)).scalar_one())
            state["newest_us"] = state["clock_us"]
            # Fewer rows than were ever counted: retention has deleted the oldest.
            count, oldest_us = kept.get(app_id, (0, state["clock_us"]))
            if count < (state["reviews"] if stream == "reviews" else state["totals"]["devices"]):
                state["deleted_until_us"] = oldest_us - 1
            if stream == "app-events":
                _upgrade_events(state)
            db.execute(states.update().where(own), {"state": msgspec.msgpack.encode(state)})


def _upgrade_events(state: dict[str, Any]) -> None:
    state["watermarks"] = [[state["clock_us"], b""] for _ in state["platforms"]]
    for watch in state["watch"].get("platforms", {}).values():
        record = watch["record"]
        if usual := record["baselines"][0]:
            packed = struct.pack("<H", round(usual["share"] * 10_000))
            record["usual_sd_u"] = {"first_day": record["fitted_day"] + 1, "packed": packed}
