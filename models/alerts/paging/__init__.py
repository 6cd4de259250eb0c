"""Who hears of an alert. As in Alertmanager, what each destination should know is compared with what it has confirmed.

A mute, an acknowledgement, a related page, a spent budget and old data are conditions on that comparison. None is a
decision that is made once, so each stops holding by itself.
"""
