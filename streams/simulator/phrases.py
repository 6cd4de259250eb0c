"""The sentences from which simulated reviews are put together. All are invented; `{version}` is filled in."""

from typing import NamedTuple


class Topic(NamedTuple):
    #: The chances of one to five stars.
    stars: tuple[float, float, float, float, float]
    #: A review is one opening, some details, and perhaps a closing.
    openings: tuple[str, ...]
    details: tuple[str, ...] = ()
    closings: tuple[str, ...] = ()


_ANGRY = (0.55, 0.3, 0.15, 0.0, 0.0)
_CLOSINGS = (
    "Please fix this.",
    "I will change my rating when it is sorted out.",
    "Support has not answered.",
    "Looking for something else now.",
    "A shame, because the rest is good.",
    "Really disappointing.",
    "I have used it for three years.",
    "Not what I expected.",
)

SIGNED_OUT = Topic(
    (0.8, 0.2, 0.0, 0.0, 0.0),
    (
        "Signed out after {version} and I can't log back in.",
        "Since the {version} update it signs me out every time I open the app.",
        "Got signed out after updating to {version}.",
        "The latest update keeps signing me out of my account.",
        "Version {version} signed me out and now the login fails.",
        "Keeps logging me out since the update.",
        "I am signed out every few minutes after {version}.",
        "Updated today and was signed out, can't sign in again.",
    ),
    (
        "I enter my password and land on the login screen again.",
        "Resetting the password did not help, it still signs me out.",
        "I reinstalled and cleared the cache, and the login still loops.",
        "Everything I saved is in that account and I am locked out of it.",
        "The sign-in code arrives, but then it says that my session has expired.",
        "I can log in on the website, so my account is fine.",
        "My partner was logged out on a different phone too.",
    ),
    _CLOSINGS,
)

_PRAISE = Topic(
    (0.0, 0.0, 0.05, 0.3, 0.65),
    (
        "Great app.",
        "Love it!",
        "Does exactly what I need.",
        "Simple and quick.",
        "The best one I have tried.",
        "Very good",
        "I use it every day.",
        "Easy to pick up and nicely designed.",
    ),
    (
        "The layout is clean and nothing gets in the way.",
        "It starts fast even on my old phone.",
        "The dark theme is easy on the eyes.",
        "Works offline, which helps on the train.",
        "The widget is a nice touch.",
    ),
    ("Thank you!", "Recommended.", "Keep it up.", "Worth the money."),
)
_GRUMBLE = Topic(
    (0.7, 0.3, 0.0, 0.0, 0.0),
    ("Bad", "Worst app ever", "Useless.", "Don't bother", "Not good", "Terrible!!", "Waste of time", "meh"),
)
_ADS = Topic(
    _ANGRY,
    (
        "Far too many ads.",
        "An advert pops up after every other tap.",
        "The ads have taken over this app.",
        "Full-screen ads that you cannot skip.",
        "More time watching ads than using it.",
    ),
    (
        "Some ads play sound even when the phone is muted.",
        "The close button on the ads is so small that I always open the store.",
        "A banner would be fine, but thirty-second video ads are not.",
        "The same advert came up five times in ten minutes.",
    ),
    _CLOSINGS,
)
_PRICE = Topic(
    _ANGRY,
    (
        "The subscription is too expensive.",
        "Features that were free now need a subscription.",
        "I was charged although I cancelled the trial.",
        "Everything useful is behind a paywall.",
        "The price has doubled in a year.",
    ),
    (
        "I would pay once, but not every month.",
        "I asked for a refund and I am still waiting for my money.",
        "Nothing on the store page says that you have to pay.",
        "Cancelling the subscription takes far too many steps.",
    ),
    _CLOSINGS,
)
_BATTERY = Topic(
    _ANGRY,
    (
        "Drains my battery.",
        "My phone gets hot and the battery is gone by noon.",
        "Uses a huge amount of battery in the background.",
        "Battery life has halved since I installed this.",
    ),
    (
        "The battery screen shows it at 30% on a day when I never opened it.",
        "Battery saver makes no difference.",
        "I have to force it to stop before bed or the phone is flat in the morning.",
    ),
    _CLOSINGS,
)
_CRASHES = Topic(
    _ANGRY,
    (
        "Crashes on my tablet.",
        "It freezes and then closes by itself.",
        "The app crashes when I rotate the screen.",
        "Slow, and it often freezes on the loading screen.",
    ),
    (
        "After a crash the last few minutes are lost.",
        "It freezes about once a day, and only a restart helps.",
        "I have plenty of free storage and no other app crashes.",
    ),
    _CLOSINGS,
)
_NOTIFICATIONS = Topic(
    _ANGRY,
    (
        "Too many notifications.",
        "It keeps sending notifications that I turned off.",
        "Stop nagging me with reminders.",
        "Woke me at night with a pointless notification.",
    ),
    (
        "There is no setting to keep the useful notifications and drop the rest.",
        "I get four or five reminders a day asking me to come back.",
        "The notification switches turn themselves on again.",
    ),
    _CLOSINGS,
)

#: The topics of an ordinary day, with their shares.
EVERYDAY = {
    _PRAISE: 0.66,
    _GRUMBLE: 0.07,
    _ADS: 0.08,
    _PRICE: 0.07,
    _BATTERY: 0.04,
    _CRASHES: 0.04,
    _NOTIFICATIONS: 0.04,
}
