"""The names of the months, in the languages that the stores' pages are most read in."""

from collections import defaultdict
from functools import cache

_LANGUAGES = "en ar bg ca cs da de el es fi fr he hi hu id it ms nb nl pl pt ro ru sk sv tr uk"


@cache
def english_months() -> dict[str, str]:
    """From each name and short form, in lower case, to the English short form. One that is two months is left out.

    >>> [english_months()[name] for name in ("märz", "марта", "agu")]
    ['mar', 'mar', 'aug']
    """
    from babel.dates import get_month_names

    english = get_month_names("abbreviated", locale="en")
    meanings = defaultdict(set)
    for language in _LANGUAGES.split():
        for width in ("wide", "abbreviated"):
            for context in ("format", "stand-alone"):
                for number, name in get_month_names(width, context, language).items():
                    meanings[name.lower().removeprefix("de ").rstrip(".")].add(english[number].lower())
    return {name: min(months) for name, months in meanings.items() if len(months) == 1 and not name.isdigit()}
