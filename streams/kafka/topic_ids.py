"""Topic ids, which tell a topic from an earlier one of its name. aiokafka's own Metadata request lacks them."""

from collections.abc import Collection

from aiokafka import AIOKafkaConsumer
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Boolean, CompactArray, CompactString, Int16, Int32, Int64, Schema, TaggedFields

_TEXT, _NODES, _TAGS = CompactString("utf-8"), CompactArray(Int32), ("tags", TaggedFields)
_ID = ("id_high", Int64), ("id_low", Int64)
_BROKERS = CompactArray(("node_id", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), _TAGS)
_PARTITIONS = CompactArray(
    ("error_code", Int16),
    *((name, Int32) for name in ("partition", "leader", "leader_epoch")),
    *((name, _NODES) for name in ("replicas", "in_sync", "offline")),
    _TAGS,
)
_TOPICS = CompactArray(
    ("error_code", Int16),
    ("name", _TEXT),
    *_ID,
    ("is_internal", Boolean),
    ("partitions", _PARTITIONS),
    ("operations", Int32),
    _TAGS,
)


class _ResponseV10(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 10
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", _BROKERS),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        ("topics", _TOPICS),
        ("operations", Int32),
        _TAGS,
    )


class _RequestV10(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, FLEXIBLE_VERSION, RESPONSE_TYPE = 3, 10, True, _ResponseV10
    SCHEMA = Schema(
        ("topics", CompactArray(*_ID, ("name", _TEXT), _TAGS)),
        *((name, Boolean) for name in ("auto_create", "with_cluster_operations", "with_topic_operations")),
        _TAGS,
    )


class _Metadata(Request[_RequestV10]):  # type: ignore[misc]
    API_KEY = 3

    def __init__(self, topics: Collection[str]) -> None:
        self._topics = topics

    def build(self, request_struct_class: type[_RequestV10]) -> _RequestV10:
        return request_struct_class([(0, 0, topic, {}) for topic in self._topics], False, False, False, {})


async def topic_ids(consumer: AIOKafkaConsumer, topics: Collection[str]) -> dict[str, str]:
    """Without the topics that do not exist just now. A broker older than Kafka 2.8 has no ids."""
    client = consumer._client
    try:
        answer = await client.send(client.get_random_node(), _Metadata(topics))
    except NotImplementedError:
        return {}
    return {name: f"{high:x}:{low:x}" for error, name, high, low, *_ in answer.topics if not error and (high or low)}
