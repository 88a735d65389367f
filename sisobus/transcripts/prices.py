"""Dollars at list prices, from the data that genai-prices carries. It fetches nothing."""

from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache

from genai_prices import Usage, calc_price
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices
from msgspec import Struct

from sisobus.transcripts.reader import Request

_FAST = {"speed": "fast", "service_tier": "priority"}


class ModelCost(Struct):
    input: int
    output: int
    cache_read: int
    cache_write: int
    usd: float | None
    """None for a model that has no price."""
    requests: int


@cache
def _model(name: str) -> ModelInfo | None:
    try:
        return calc_price(Usage(input_tokens=0), name.removesuffix("[1m]")).model
    except LookupError:
        return None


def _time(written: str) -> datetime:
    try:
        at = datetime.fromisoformat(written)
    except ValueError:
        return datetime.now(UTC)
    return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)


def _usage(requests: list[Request]) -> Usage:
    return Usage(
        input_tokens=sum(one.prompt for one in requests),
        output_tokens=sum(one.output for one in requests),
        cache_read_tokens=sum(one.cache_read for one in requests),
        cache_write_tokens=sum(one.cache_write for one in requests),
        cache_write_1h_tokens=sum(one.cache_write_1h for one in requests),
    )


def _at_its_tier(prices: ModelPrice, prompt: int) -> ModelPrice:
    """A long prompt reprices its own request. A sum of short ones must not."""
    flat = copy(prices)
    for name, price in vars(prices).items():
        if isinstance(price, TieredPrices):
            vars(flat)[name] = [price.base, *[tier.price for tier in price.tiers if prompt > tier.start]][-1]
    return flat


def _usd(model: ModelInfo, requests: list[Request]) -> Decimal:
    """Pricing one request takes 130 microseconds, so those that have the same rates are priced as one."""
    periods: defaultdict[object, list[Request]] = defaultdict(list)
    for request in requests:
        at = _time(request.at)
        periods[id(model.get_prices(at)), request.fast and at.date()].append(request)
    total = Decimal(0)
    for period in periods.values():
        prices = model.get_prices(_time(period[0].at), _FAST if period[0].fast else None)
        starts = {
            tier.start for price in vars(prices).values() if isinstance(price, TieredPrices) for tier in price.tiers
        }
        alike: defaultdict[int, list[Request]] = defaultdict(list)
        for number, request in enumerate(period):
            # A fee for each request would be charged only once for a sum.
            alike[number if vars(prices).get("requests_kcount") else sum(map(request.prompt.__gt__, starts))].append(
                request
            )
        total += sum(
            _at_its_tier(prices, one[0].prompt).calc_price(_usage(one))["total_price"] for one in alike.values()
        )
    return total


def by_model(requests: Iterable[Request]) -> dict[str, ModelCost]:
    grouped: defaultdict[str, list[Request]] = defaultdict(list)
    for request in requests:
        grouped[request.model].append(request)
    return {
        name: ModelCost(
            input=sum(one.input for one in own),
            output=sum(one.output for one in own),
            cache_read=sum(one.cache_read for one in own),
            cache_write=sum(one.cache_write for one in own),
            usd=float(_usd(model, own)) if (model := _model(name)) else None,
            requests=len(own),
        )
        for name, own in sorted(grouped.items())
    }
