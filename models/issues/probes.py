"""Invented sentences by which an encoder's space is measured."""

#: Displeasure that names no problem.
GRUMBLES = (
    *("bad", "very bad", "bad app", "worst app ever", "worst", "useless", "useless app", "terrible", "horrible app"),
    *("awful", "rubbish", "garbage", "trash", "it sucks", "I hate it", "I don't like this app", "not good", "poor"),
    *("waste of time", "don't bother", "do not download this app", "very bad experience", "disappointed", "meh"),
    *("pathetic", "stupid app", "one star", "not recommended", "please fix this", "good", "nice app", "ok", "👎", "😡"),
    *("schlecht", "sehr schlechte App", "nutzlos", "Schrott", "Müll", "nicht zu empfehlen"),
    *("jelek", "aplikasi jelek", "aplikasi sampah", "buruk sekali", "gak guna", "kecewa", "bagus", "ribet"),
    *("muy mala", "pésima aplicación", "péssimo", "muito ruim", "nul", "application inutile", "pessima", "fa schifo"),
    *("ужасное приложение", "отстой", "плохо", "berbat", "最悪", "垃圾", "최악", "سيء جدا", "बेकार", "bekar", "bakwas"),
)
