"""Kafka: the topics, publishing to them, and the Faust worker that reads them."""

import logging

# The client logs every retry and every step of a rebalance. What it gives up on is raised, and reported once.
logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
