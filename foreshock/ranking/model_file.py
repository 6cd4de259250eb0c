"""A like-rate model as a JSON file of plain arrays. Reading one runs no code and needs only numpy."""

from pathlib import Path

import msgspec
import numpy as np

from foreshock.errors import ForeshockError
from models.ranking.model import LikeRateModel

# The file's fields are those of `LikeRateModel`. Raise this when they change, and go on reading the older forms.
FORMAT_VERSION = 1


class _File(msgspec.Struct):
    like_rate_model_format: int
    model: msgspec.Raw


def save_model(model: LikeRateModel, path: Path) -> None:
    body = msgspec.json.encode(model, enc_hook=np.ndarray.tolist)
    # A monitor that starts meanwhile reads the old model or the new one, never half of one.
    draft = path.with_name(f"{path.name}.part")
    draft.write_bytes(msgspec.json.encode(_File(FORMAT_VERSION, msgspec.Raw(body))))
    draft.replace(path)


def load_model(path: Path) -> LikeRateModel:
    try:
        file = msgspec.json.decode(path.read_bytes(), type=_File)
        if file.like_rate_model_format > FORMAT_VERSION:
            raise ForeshockError(
                f"{path} has format {file.like_rate_model_format}, and this release reads up to {FORMAT_VERSION}: "
                "upgrade Foreshock, or fit the model again with foreshock rank"
            )
        return msgspec.json.decode(file.model, type=LikeRateModel, dec_hook=_array)
    except OSError as error:
        raise ForeshockError(f"cannot read {path}: {error.strerror or error}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ForeshockError(f"{path} is not a like-rate model from foreshock rank: {error}") from None


def _array(_: type, values: object) -> object:
    array = np.array(values)
    if array.ndim != 1 or not array.size or array.dtype.kind not in "if":
        raise ValueError("expected a list of numbers")
    return array
