"""What a vote model knows about one app."""

from msgspec import Struct, field

from models.votes.context import Context


class VoteMemory(Struct, array_like=True):
    context: Context = field(default_factory=Context)

    def accuracy(self) -> dict[str, float]:
        return {}
