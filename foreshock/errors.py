"""The one error type that reaches users. It imports nothing, so that every package may raise it."""


class ForeshockError(Exception):
    """A problem that the user can fix. The message is one line, and is shown without a traceback."""
