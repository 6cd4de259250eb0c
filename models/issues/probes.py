"""Invented sentences by which an encoder's space is measured."""

#: Feelings that name no problem.
GRUMBLES = (
    *("bad", "very bad", "bad app", "worst app ever", "worst", "useless", "useless app", "terrible", "horrible app"),
    *("awful", "rubbish", "garbage", "trash", "it sucks", "I hate it", "I don't like this app", "not good", "poor"),
    *("waste of time", "don't bother", "do not download this app", "very bad experience", "disappointed", "meh"),
    *(
        "pathetic",
        "stupid app",
        "one star",
        "not recommended",
        "please fix this",
        "hopeless",
        "not helpful",
        "👎",
        "😡",
    ),
    *("good", "nice app", "ok", "amazing", "thanks", "super", "well done", "asdf", "worst service"),
    *("schlecht", "sehr schlechte App", "nutzlos", "Schrott", "Müll", "nicht zu empfehlen"),
    *("jelek", "aplikasi jelek", "aplikasi sampah", "buruk sekali", "gak guna", "kecewa", "bagus", "bintang satu"),
    *("muy mala", "pésima aplicación", "péssimo", "muito ruim", "nul", "application inutile", "pessima", "fa schifo"),
    *("ужасное приложение", "отстой", "плохо", "berbat", "最悪", "垃圾", "최악", "سيء جدا", "बेकार", "bekar", "bakwas"),
)

#: Short complaints that do name one, however vaguely.
PROBLEMS = (
    *("app does not open", "not working", "it keeps crashing", "too slow", "error message", "can't log in", "bugs"),
    *("too many ads", "too expensive", "too complicated", "drains the battery", "won't update", "payment failed"),
    *("App startet nicht", "funktioniert nicht", "stürzt ab", "Fehlermeldung", "zu kompliziert"),
    *("tidak bisa dibuka", "gak bisa masuk", "lemot", "sering eror", "banyak iklan", "terlalu ribet"),
    *("no abre", "não funciona", "ne marche pas", "non si apre", "не работает", "起動しない", "闪退"),
)

#: What people say around a problem. It makes a poor title.
ASIDES = (
    *("since the last update", "the new version is worse", "I used to love this app", "it was great until now"),
    *("I uninstalled and reinstalled it", "please fix it soon", "it works fine", "it is a good thing to have"),
)

#: Two complaints about each of several problems. They show how alike an encoder finds the members of one issue.
PARAPHRASES = (
    ("I can't sign in to my account any more", "Login fails although my password is right"),
    ("It crashes as soon as I open it", "The app closes by itself right after starting"),
    ("Far too many adverts between levels", "An ad pops up every few seconds"),
    ("It drains my battery overnight", "The phone gets hot and runs out of power in hours"),
    ("I was charged twice and got no refund", "They took my money and will not pay it back"),
    ("Notifications never arrive", "I get no alert when a message comes in"),
    ("Videos buffer and never play", "Every clip stops loading after a second"),
    ("The verification code never comes", "No SMS with the code, so I can't register"),
    ("Support does not answer my emails", "Nobody at customer service ever replies"),
    ("All my saved data disappeared", "I lost my files and my progress after syncing"),
    ("The map shows the wrong location", "GPS puts me streets away from where I am"),
    ("The subscription is too expensive", "The monthly price has doubled"),
)
