"""One shape for a record, whether it is to be produced or was read from Kafka or Parquet."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

Header = tuple[str, bytes | None]


@dataclass(frozen=True)
class Record:
    value: bytes | None = None
    key: bytes | None = None
    headers: Sequence[Header] = ()
    timestamp: int | None = None
    partition: int | None = None
    offset: int | None = None
    timestamp_type: int | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "headers", tuple(self.headers))

    @classmethod
    def of(cls, payload: Any, **fields: Any) -> Self:
        """A record whose value is `payload` as JSON."""
        return cls(json.dumps(payload).encode(), **fields)

    @classmethod
    def from_row(cls, row: dict[str, Any], partition: int | None = None) -> Self:
        """The envelope of a Parquet row. The partition is not a column, so the caller gives it."""
        return cls(
            value=row["_value"],
            key=row["_key"],
            headers=[(h["key"].decode(errors="surrogateescape"), h["value"]) for h in row["_headers"] or ()],
            timestamp=row["_timestamp"],
            partition=partition,
            offset=row["_offset"],
            timestamp_type=row["_timestamp_type"],
        )

    @property
    def payload(self) -> Any:
        return None if self.value is None else json.loads(self.value)
