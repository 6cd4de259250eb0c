import asyncio
import copy
import json
from contextlib import closing

import pytest

from streams.live import Monitor
from streams.pipeline import Pipeline, Span
from streams.records import Tally
from streams.store import positions
from tests.records import event, review


class FaultyEncoder:
    def __init__(self, encoder, fails):
        self.dimensions, self._encoder, self._fails = encoder.dimensions, encoder, fails

    def __getattr__(self, name):
        return getattr(self._encoder, name)

    def encode(self, texts):
        if self._fails(texts):
            raise RuntimeError("out of memory")
        return self._encoder.encode(texts)


def ingest(store, model, fails, records):
    faulty = copy.copy(model)
    object.__setattr__(faulty, "encoder", FaultyEncoder(model.encoder, fails))
    values, span = [json.dumps(record).encode() for record in records], Span("topic:0", 0, len(records))
    with closing(Monitor(Pipeline(store, faulty))) as monitor:
        return asyncio.run(monitor.ingest(values, range(len(values)), span.source, span))


def position(store):
    with store.reading() as db:
        return positions.read(db).get("topic:0")


RECORDS = [review(f"r{n}", text=f"Crash number {n}", votes=n) for n in range(20)] + [event(), {}]
TEXTS = {record.get("text") for record in RECORDS}


def test_a_record_that_makes_the_encoder_raise_is_rejected_alone(store, model):
    outcome = ingest(store, model, lambda texts: "Crash number 7" in texts, RECORDS)
    assert outcome.tally == Tally(used=20, rejected=2)
    assert [(r.position, "RuntimeError" in r.reason) for r in outcome.rejects] == [(7, True), (21, False)]
    assert position(store) == len(RECORDS)


def test_an_encoder_that_raises_on_large_batches_loses_nothing(store, model):
    assert ingest(store, model, lambda texts: len(set(texts) & TEXTS) > 4, RECORDS).tally == Tally(used=21, rejected=1)


def test_an_encoder_that_always_raises_stops_the_monitor_and_consumes_nothing(store, model):
    with pytest.raises(RuntimeError):
        ingest(store, model, lambda texts: True, RECORDS[:3])
    assert position(store) is None
