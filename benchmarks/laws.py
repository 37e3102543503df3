"""Cost laws whose growth is known. Each draws the episodes that one run needs, or infinity if it is stuck."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Rng = np.random.Generator
Draw = Callable[[int, Rng], float]

# Each has median 1.
SCATTER: dict[str, Callable[[Rng], float]] = {
    "slight": lambda rng: math.exp(rng.normal(0, 0.15)),
    "moderate": lambda rng: math.exp(rng.normal(0, 0.5)),
    "wide": lambda rng: math.exp(rng.normal(0, 0.9)),
    "memoryless": lambda rng: rng.exponential(1 / math.log(2)),
    "heavy": lambda rng: (2 * (1 - rng.random())) ** -0.6,
}


@dataclass(frozen=True)
class Law:
    name: str
    truth: str  # "polynomial", "exponential", or "steep" for a degree above 4
    draw: Draw
    exponent: float | None = None  # its base or degree, if it has just one
    plain: bool = True  # A sweep should decide it. On the others, `inconclusive` is no fault.


def polynomial(name: str, draw: Draw, degree: float | None = None, plain: bool = True) -> Law:
    return Law(name, "polynomial", draw, degree, plain)


def exponential(name: str, draw: Draw, base: float | None = None, plain: bool = True) -> Law:
    return Law(name, "exponential", draw, base, plain)


def about(median: Callable[[float], float], scatter: str = "moderate", after: int = 0) -> Draw:
    return lambda size, rng: after + math.ceil(median(float(size)) * SCATTER[scatter](rng))


def first_hit(probability: float, rng: Rng) -> float:
    return 1 + math.floor(math.log(1 - rng.random()) / math.log1p(-probability))


def guessing(size: int, rng: Rng) -> float:
    return first_hit(0.5**size, rng)


def in_batches(draw: Draw, batch: int) -> Draw:
    return lambda size, rng: batch * math.ceil(draw(size, rng) / batch)


def or_by_luck(draw: Draw) -> Draw:
    return lambda size, rng: min(guessing(size, rng), draw(size, rng))


def finishing(probability: Callable[[int], float], draw: Draw) -> Draw:
    return lambda size, rng: draw(size, rng) if rng.random() < probability(size) else math.inf


def mutating(rate: Callable[[int], float]) -> Draw:
    """A hill climber, which gains a key when it flips one wrong key and no other."""

    def draw(size: int, rng: Rng) -> float:
        one_flip = rate(size) * (1 - rate(size)) ** (size - 1)
        return 1 + sum(first_hit(wrong * one_flip, rng) for wrong in range(1, rng.binomial(size, 0.5) + 1))

    return draw


LAWS = [
    exponential("guessing", guessing, 2),
    exponential("guessing in batches of 32", in_batches(guessing, 32), 2),
    exponential("100, then 3 times guessing", lambda k, rng: 100 + 3 * guessing(k, rng), 2),
    exponential("trying each of 2^K once", lambda k, rng: 1 + math.floor(rng.random() * 2.0**k), 2),
    exponential("1.25^K, memoryless", about(lambda k: 1.25**k, "memoryless"), 1.25),
    exponential("20 + 1.4^K, wide", about(lambda k: 20 + 1.4**k, "wide"), 1.4),
    exponential("4·1.6^K, heavy", about(lambda k: 4 * 1.6**k, "heavy"), 1.6),
    exponential("2.5^K after 100", about(lambda k: 2.5**k, after=100), 2.5),
    exponential("4K, finishing in 0.96^K", finishing(lambda k: 0.96**k, about(lambda k: 4 * k))),
    exponential("3K·1.08^K", about(lambda k: 3 * k * 1.08**k), 1.08, plain=False),
    exponential("K·1.03^K", about(lambda k: k * 1.03**k), 1.03, plain=False),
    exponential("8K + 1.12^K", about(lambda k: 8 * k + 1.12**k), 1.12, plain=False),
    exponential("hill climbing at a rate of 6%", mutating(lambda k: 0.06), plain=False),
    exponential(
        "restarts of 3K that succeed in 0.93^K", lambda k, rng: 3 * k * first_hit(0.93**k, rng), plain=False
    ),
    polynomial("8, memoryless", about(lambda k: 8, "memoryless"), 0),
    polynomial("400, slight", about(lambda k: 400, "slight"), 0),
    polynomial("one for each wrong key", lambda k, rng: 1 + rng.binomial(k, 0.5), 1),
    polynomial("7K", about(lambda k: 7 * k), 1),
    polynomial("7K, heavy", about(lambda k: 7 * k, "heavy"), 1),
    polynomial("7K in batches of 128", in_batches(about(lambda k: 7 * k), 128), 1),
    polynomial("7K, finishing in 80%", finishing(lambda k: 0.8, about(lambda k: 7 * k)), 1),
    polynomial("30 + 4K, wide", about(lambda k: 30 + 4 * k, "wide"), 1),
    polynomial("hill climbing at a rate of 1/K", mutating(lambda k: 1 / (k + 1))),
    polynomial("2·K^1.5", about(lambda k: 2 * k**1.5), 1.5),
    polynomial("K²/2, memoryless", about(lambda k: k**2 / 2, "memoryless"), 2),
    polynomial("K³/4", about(lambda k: k**3 / 4), 3),
    polynomial("40K, or by luck", or_by_luck(about(lambda k: 40 * k))),
    polynomial("2,000, or by luck", or_by_luck(about(lambda k: 2000))),
    polynomial("6K², or by luck", or_by_luck(about(lambda k: 6 * k**2)), plain=False),
    polynomial("K⁴/8", about(lambda k: k**4 / 8), 4, plain=False),
    exponential("guessing half of the keys", lambda k, rng: first_hit(0.5 ** (k / 2), rng), 2**0.5),
    exponential("sweeps of K guesses", lambda k, rng: k * first_hit(0.6**k, rng)),
    exponential("Fibonacci after 300, heavy", about(lambda k: 1.618**k, "heavy", after=300), 1.618),
    exponential("K² + 1.2^K, wide", about(lambda k: k**2 + 1.2**k, "wide"), plain=False),
    exponential(
        "K^1.5·1.06^K in batches of 16", in_batches(about(lambda k: k**1.5 * 1.06**k), 16), plain=False
    ),
    polynomial(
        "collecting K coupons", lambda k, rng: sum(first_hit(left / (k + 1), rng) for left in range(1, k + 1))
    ),
    polynomial("25·√K after 150", about(lambda k: 25 * k**0.5, after=150), 0.5),
    polynomial("2K or 20K, by a coin", lambda k, rng: about(lambda k: rng.choice([2, 20]) * k)(k, rng), 1),
    polynomial("K^2.5/3, finishing in 90%", finishing(lambda k: 0.9, about(lambda k: k**2.5 / 3)), 2.5),
    polynomial("K²·log K, or by luck", or_by_luck(about(lambda k: k**2 * math.log(k), "wide")), plain=False),
    polynomial(
        "K^2.7/2, finishing in 95%", finishing(lambda k: 0.95, about(lambda k: k**2.7 / 2)), 2.7, plain=False
    ),
    Law("K⁶", "steep", about(lambda k: k**6), plain=False),
    Law("K⁶/50 after 30", "steep", about(lambda k: k**6 / 50, after=30), plain=False),
]

# Written after the rules were tuned. Changing a rule to suit them would end their worth as a test.
LATER_LAWS = [
    exponential("guessing with a bias of 60%", lambda k, rng: first_hit(0.6**k, rng), 1 / 0.6),
    exponential("5 times guessing, in batches of 8", in_batches(lambda k, rng: 5 * guessing(k, rng), 8), 2),
    exponential(
        "2·1.22^K, wide, finishing in 93%",
        finishing(lambda k: 0.93, about(lambda k: 2 * 1.22**k, "wide")),
        1.22,
    ),
    exponential(
        "K²/4, finishing in 0.975^K", finishing(lambda k: 0.975**k, about(lambda k: k**2 / 4)), plain=False
    ),
    exponential("10·√K·1.09^K after 30", about(lambda k: 10 * k**0.5 * 1.09**k, after=30), plain=False),
    polynomial("12·K^0.7, heavy", about(lambda k: 12 * k**0.7, "heavy"), 0.7),
    polynomial("K·log²K, memoryless", about(lambda k: k * math.log(k) ** 2, "memoryless")),
    polynomial("1.5·K^2.2, finishing in 92%", finishing(lambda k: 0.92, about(lambda k: 1.5 * k**2.2)), 2.2),
    polynomial("15K after 800, or by luck", or_by_luck(about(lambda k: 15 * k, after=800))),
    polynomial("K^3.3/6, wide", about(lambda k: k**3.3 / 6, "wide"), 3.3, plain=False),
]
