"""Which faults come when. All of it follows from the seed; what they meet in the product does not."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor, wait
from random import Random

import redis

LONG_SHARE = 0.02
"""Of faults that outlast the hub's 8 s for a call to Redis."""
TRIES = 3
MOST_AT_ONCE = 16


def _deal(kinds, random):
    """Each kind once, so that a short run has them all, and then by weight."""
    yield from random.sample(kinds, len(kinds))
    deck = [kind for kind in kinds for _ in range(kind.weight)]
    while True:
        yield from random.sample(deck, len(deck))


def _strike(site, kind, seed, note):
    random = Random(seed)
    time.sleep(random.uniform(0, 0.6))
    seconds = random.uniform(3, 10) if random.random() < LONG_SHARE else random.uniform(0.1, 1.0)
    began = time.monotonic()
    try:
        hit = kind.strike(site, random, seconds)
    except redis.RedisError:  # It had to ask Redis something, which another fault had cut off.
        hit = False
    note({"fault": kind.name, "hit": hit, "began": began, "ended": time.monotonic()})
    return hit


def rounds(site, kinds, seed, faults, note):
    """Until that many faults have hit, yields after each round how many have, and whether to wait for a recovery.

    A fault that outlasts its round overlaps the next ones. One that met nothing is dealt again.
    """
    random, again, striking, hits = Random(seed), [], {}, 0
    dealt = ((kind, f"{seed} {number}", 1) for number, kind in enumerate(_deal(kinds, Random(f"{seed} deck"))))
    with ThreadPoolExecutor(MOST_AT_ONCE) as pool:
        while hits < faults:
            size = min(random.randint(*site.overlap), faults - hits - len(striking), MOST_AT_ONCE - len(striking))
            chosen, again = again[:size], again[size:]
            chosen += itertools.islice(dealt, size - len(chosen))
            striking |= {pool.submit(_strike, site, *fault[:2], note): fault for fault in chosen}
            for future in wait(striking, site.round_seconds).done:
                kind, own, tries = striking.pop(future)
                if future.result():
                    hits += 1
                elif tries < TRIES:
                    again.append((kind, f"{own} again", tries + 1))
            yield hits, random.random() < 0.8  # The other rounds strike a team that is still recovering.
