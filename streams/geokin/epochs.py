"""The unit of an epoch time, told from its size."""

from typing import Any

MILLISECONDS_FROM = 1e11  # as seconds this is the year 5138, and as milliseconds 1973


def in_seconds(epoch: Any) -> Any:
    """A number or an array of them, each in seconds, milliseconds, microseconds or nanoseconds."""
    return epoch / 1000.0 ** sum(epoch >= MILLISECONDS_FROM * 1000**finer for finer in range(3))
