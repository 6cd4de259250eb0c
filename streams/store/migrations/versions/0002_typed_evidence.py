"""Name the type of each open alert's evidence, in the apps' states and the sources' cursors."""

import msgspec
import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_TYPES = {
    "review_spike": "SpikeEvidence",
    "prominent_issue": "ProminenceEvidence",
    "quality_drop": "DropEvidence",
    "source_silent": "SilenceEvidence",
}


def upgrade() -> None:
    db = op.get_bind()
    for name, column, keys in ("app_states", "state", ("stream", "app_id")), ("cursors", "cursor", ("source",)):
        table = sa.table(name, sa.column(column, sa.LargeBinary), *map(sa.column, keys))
        for packed, *key in db.execute(sa.select(table).where(table.c[column].is_not(None))).all():
            stored = msgspec.msgpack.decode(packed)
            if open_alerts := stored.get("health", stored)["alerts"]["open"]:
                for finding in (alert["finding"] for alert in open_alerts):
                    finding["evidence"]["type"] = _TYPES[finding.pop("kind")]
                own = (table.c[part] == value for part, value in zip(keys, key, strict=True))
                db.execute(table.update().where(*own), {column: msgspec.msgpack.encode(stored)})
