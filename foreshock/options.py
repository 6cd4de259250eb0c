"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Files = Annotated[list[Path], Argument(metavar="FILE...", help="JSON Lines, CSV or Parquet files.", show_default=False)]
App = Annotated[str | None, Option(metavar="ID", help="The app, for records that name none.")]
Model = Annotated[str | None, Option(metavar="DIR", help="A vote model's folder, or static or transformer.")]
Device = Annotated[Literal["auto", "cpu", "cuda"] | None, Option(help="Where the model runs.  [default: auto]")]
Kafka = Annotated[str | None, Option(metavar="HOST:PORT", help="Kafka's bootstrap servers.")]
Store = Annotated[
    str | None, Option(metavar="URL", help="A SQLite file or postgresql:// URL.  [default: foreshock.db]")
]
Host = Annotated[str | None, Option(help="The address to listen on.  [default: 127.0.0.1]")]
Port = Annotated[int | None, Option(help="The port to listen on.  [default: 8750]")]
