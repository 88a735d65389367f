"""List prices, from the data that genai-prices carries. It fetches nothing.

Its `calc_price` takes 130 microseconds, so it is asked once what each kind of token costs, and not about each request.
"""

from datetime import datetime
from functools import cache

from genai_prices import Usage, calc_price
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices, TimeOfDateConstraint

from sisobus.domain.usage.spend import NANOS, Tier

_FAST = {"speed": "fast", "service_tier": "priority"}
_ONE_OF_EACH = (
    {"input_tokens": 1},
    {"output_tokens": 1},
    {"input_tokens": 1, "cache_read_tokens": 1},
    {"input_tokens": 1, "cache_write_tokens": 1},
    {"input_tokens": 1, "cache_write_tokens": 1, "cache_write_1h_tokens": 1},
)

_known: dict[str, list[Tier]] = {}


@cache
def _model(name: str) -> ModelInfo | None:
    try:
        return calc_price(Usage(input_tokens=0), name.removesuffix("[1m]")).model
    except LookupError:
        return None


def _tier(prices: ModelPrice, start: int) -> Tier:
    flat = ModelPrice(**vars(prices))
    for name, price in vars(prices).items():
        if isinstance(price, TieredPrices):
            vars(flat)[name] = [price.base, *[tier.price for tier in price.tiers if tier.start <= start]][-1]
    fee, *each = [flat.calc_price(Usage(**one))["total_price"] * NANOS for one in ({"input_tokens": 0}, *_ONE_OF_EACH)]
    return start, [float(fee), *[float(price - fee) for price in each]]


def changes_by_the_hour(name: str) -> bool:
    model = _model(name)
    periods = model.prices if model and isinstance(model.prices, list) else []
    return any(isinstance(period.constraint, TimeOfDateConstraint) for period in periods)


def tiers(name: str, at: datetime, fast: bool) -> list[Tier]:
    """The longest prompts first. None at all for a model that has no price."""
    prices = model.get_prices(at, _FAST if fast else None) if (model := _model(name)) else ModelPrice()
    if (key := repr(prices)) not in _known:
        starts = {t.start for price in vars(prices).values() if isinstance(price, TieredPrices) for t in price.tiers}
        listed = any(price is not None for price in vars(prices).values())
        _known[key] = [_tier(prices, start) for start in sorted({-1, *starts}, reverse=True)] if listed else []
    return _known[key]
