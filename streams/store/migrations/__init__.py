"""Alembic migrations. Revisions are numbered in order, and `schema.REVISION` names the last."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection


def configure(db: Connection) -> Config:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def upgrade(db: Connection) -> None:
    command.upgrade(configure(db), "head")
