"""From stored alerts to people: notification, delivery, and what people do about them."""
