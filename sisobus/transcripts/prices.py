"""What a request cost."""

from collections.abc import Mapping

from msgspec import Struct

from sisobus.domain.usage.spend import Price, Spend, Tier
from sisobus.transcripts.reader import Request, time_of


def _own_tiers(price: Price) -> list[Tier]:
    read = price.input if price.cache_read is None else price.cache_read
    write = price.input if price.cache_write is None else price.cache_write
    for_an_hour = write if price.cache_write_1h is None else price.cache_write_1h
    return [(-1, [1000 * usd for usd in (0, price.input, price.output, read, write, for_an_hour)])]


class PriceList(Struct):
    """It can be stored, since loading genai-prices takes longer than reading what is new in a transcript."""

    rates: dict[str, list[Tier]] = {}

    def _listed(self, request: Request) -> list[Tier]:
        at = request.at if request.at.endswith("Z") else time_of(request.at).isoformat()
        day = f"{request.model} {'fast' if request.fast else ''} {at[:10]}"
        if (found := self.rates.get(day)) is not None:
            return found
        from sisobus.transcripts import rates

        found = rates.tiers(request.model, time_of(at), request.fast)
        if not rates.changes_by_the_hour(request.model):
            self.rates[day] = found
        return found

    def spend(self, one: Request, overrides: Mapping[str, Price] | None = None) -> Spend:
        counts = fresh, out, reread, written = one.input, one.output, one.cache_read, one.cache_write
        tiers = _own_tiers(overrides[one.model]) if overrides and one.model in overrides else self._listed(one)
        for start, (fee, input, output, read, write, hour) in tiers:
            if fresh + reread + written > start:  # A long prompt reprices its whole request.
                nanos = fee + fresh * input + out * output + reread * read + written * write
                return Spend(1, fresh, out, reread, written, round(nanos + one.cache_write_1h * (hour - write)))
        return Spend(1, *counts, unpriced=sum(counts))
