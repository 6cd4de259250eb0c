"""What a device can do with an app, and the two spans of time that everything here depends on."""

from models.time import DAY_US, HOUR_US

ACTIONS = ("install", "update", "uninstall")
INSTALL, UPDATE, UNINSTALL = range(len(ACTIONS))

#: An event further behind its feed than this is history: it counts, and teaches the baselines, but raises nothing.
LATENESS_US = 72 * HOUR_US
#: An uninstall is quick if it comes less than this long after the action before it.
QUICK_US = DAY_US
