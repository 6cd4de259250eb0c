import msgspec
from fastapi import Response


def json_answer(content: object) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")
