"""A setting that must not reach a log, an error or a page."""


class Secret:
    """
    >>> print(Secret("hunter2"), [Secret("hunter2")])
    Secret(***) [Secret(***)]
    """

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return "Secret(***)"

    def get_secret_value(self) -> str:
        return self._text


class Token(Secret):
    def __init__(self, text: str) -> None:
        if len(text) < 16:
            raise ValueError("give 16 or more random characters")
        super().__init__(text)


class SecretUrl(Secret):
    def __init__(self, text: str) -> None:
        if not text.startswith(("http://", "https://")):
            raise ValueError("give an http:// or https:// URL")
        super().__init__(text)
