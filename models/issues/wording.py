"""Pieces of a review that are short enough for a quote or a title."""

import re

QUOTE_CHARS = 240
TITLE_CHARS = 80

_SENTENCE_END = re.compile(r"(?<=[.!?…;])(?<! \d\d\.)(?<! \d\.)\s+|[。！？।\n]+|(?<=[^\W\d])[.!?]{2,}")
_CLAUSE_END = re.compile(r",\s+|[，、]|\s[-–—]\s")
_TITLE_WORDS = 12


def excerpt(text: str, limit: int = QUOTE_CHARS) -> str:
    """
    >>> excerpt("It  signs me\\nout all day long", 20)
    'It signs me out all…'
    """
    text = " ".join(text[: 2 * limit].split())
    if len(text) <= limit:
        return text
    whole_words = text[:limit].rpartition(" ")[0]
    return (whole_words if len(whole_words) > limit // 2 else text[: limit - 1]) + "…"


def phrases(text: str) -> list[str]:
    """A text's sentences. Long ones are cut at their commas, or else into runs of words.

    >>> phrases("Awful!! Since 4.2 it signs me out. Fix it")
    ['Awful', 'Since 4.2 it signs me out', 'Fix it']
    """
    found: list[str] = []
    for sentence in _SENTENCE_END.split(text):
        for clause in [sentence] if len(sentence) <= TITLE_CHARS else _CLAUSE_END.split(sentence):
            found += [clause] if len(clause) <= TITLE_CHARS else _runs(clause.split())
    return [excerpt(phrase, TITLE_CHARS) for piece in found if (phrase := piece.strip(" .,;!"))]


def _runs(words: list[str]) -> list[str]:
    step = _TITLE_WORDS // 2
    spans = ((start, start + _TITLE_WORDS) for start in range(0, max(len(words) - step, 1), step))
    return ["…" * (start > 0) + " ".join(words[start:end]) + "…" * (end < len(words)) for start, end in spans]
