"""The `foreshock` command."""

import importlib
import pkgutil

import typer

from encoders.errors import ForeshockError
from foreshock import commands

app = typer.Typer(
    help="A real-time monitor of mobile-app quality.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
for module in pkgutil.iter_modules(commands.__path__):
    app.command()(getattr(importlib.import_module(f"foreshock.commands.{module.name}"), module.name))


def main() -> None:
    try:
        app()
    except ForeshockError as error:
        typer.echo(f"foreshock: {error}", err=True)
        raise SystemExit(1) from None
