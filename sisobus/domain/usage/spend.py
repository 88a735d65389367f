"""Amounts. Money is whole billionths of a dollar, so that sums are exact in any order."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import astuple

NANOS = 10**9
_Rate = Annotated[float, Meta(ge=0, le=10**6)]
Tier = tuple[int, list[float]]
"""For a prompt longer than this: what a request costs, then a token of each kind, in billionths of a dollar."""


class Spend(Struct, omit_defaults=True, gc=False):
    """The four counts of tokens are disjoint."""

    requests: int = 0
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    nanos: int = 0
    unpriced: int = 0
    """The tokens among these that `nanos` leaves out."""

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    @property
    def usd(self) -> float | None:
        """None if nothing in it has a price."""
        return None if self.unpriced and self.unpriced == self.tokens else self.nanos / NANOS

    def add(self, more: "Spend") -> None:
        self.requests += more.requests
        self.input += more.input
        self.output += more.output
        self.cache_read += more.cache_read
        self.cache_write += more.cache_write
        self.nanos += more.nanos
        self.unpriced += more.unpriced

    def beyond(self, counted: "Spend | None") -> "Spend | None":
        """What this copy of a response adds. One is written again as it streams, and copied into forks."""
        if counted is None:
            return self
        if self.output <= counted.output:
            return None
        return Spend(*[max(0, now - then) for now, then in zip(astuple(self), astuple(counted), strict=True)])


def total(spends: Iterable[Spend]) -> Spend:
    return Spend(*map(sum, zip(*map(astuple, spends), strict=True)))


class Figures(Struct, frozen=True):
    """A spend as it is shown."""

    input: int
    output: int
    cache_read: int
    cache_write: int
    usd: float | None
    """Of the models that have a price. None if none has."""
    requests: int
    unpriced_tokens: int

    @classmethod
    def of(cls, one: Spend) -> "Figures":
        return cls(one.input, one.output, one.cache_read, one.cache_write, one.usd, one.requests, one.unpriced)


class Price(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Dollars for a million tokens. Left out, the cache's cost what input does."""

    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    cache_write: _Rate | None = None
    cache_write_1h: _Rate | None = None


def dollars(usd: float | None, unpriced_tokens: int = 0) -> str:
    if usd is None:
        return "unpriced"
    return (f"${usd:,.4f}" if 0 < usd < 0.01 else f"${usd:,.2f}") + (" + unpriced" if unpriced_tokens else "")
