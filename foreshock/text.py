"""Users' text on one line of a terminal, a message or a plot."""

import re

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    r"""Without the characters that steer a terminal, break the line or turn its direction.

    >>> plain("red\x1b[31m")
    'red [31m'
    """
    return _CONTROLS.sub(" ", text)
