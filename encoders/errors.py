"""The one error type that reaches users. It lives in the lowest package so that every layer can raise it."""


class ForeshockError(Exception):
    """A problem that the user can fix. The message is one line, and is shown without a traceback."""
