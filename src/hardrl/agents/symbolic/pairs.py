"""Hindsight on a `KeyPrior`: equation 3 for every pair of states of an attempt, 64 goals at a time."""

from hardrl.compiling import inline, kernel
from hardrl.envs.dynamics import Array


@kernel
def pairs_hold(follows: Array, may_fail: Array, bits: Array) -> bool:
    """Whether v(s_i, s_j) = max_b v(D(s_i, b), s_j) for all 1 ≤ i < j ≤ n + 1, where s_(n+1) is False.

    `KeyPrior` defines v by the two tables. All its products share them, and so pass or fail together.
    """
    for first in range(1, len(bits) + 1, 64):
        if not _prefix_goals_hold(follows, bits, first):
            return False
    return _false_goal_holds(may_fail, bits)


@inline
def _prefix_goals_hold(follows: Array, bits: Array, first: int) -> bool:
    """Bit g of each word is a value for the goal s_j with j = first + g."""
    goals = min(64, len(bits) + 1 - first)
    later = -1 if goals == 64 else (1 << goals) - 1  # j > i
    here, broken = later, 0  # v(s_i, s_j)
    for i in range(first + goals - 1):
        bit = bits[i]
        successor = 1 << (i + 1 - first) if i + 1 >= first else 0  # j = i + 1, where v(s, s) = 1
        taken = here & -int(follows[i, bit, bit]) | successor
        other = here & -int(follows[i, 1 - bit, bit])
        if i:
            broken |= here ^ (taken | other)
        later &= ~successor
        here = taken & later
    return not broken


@inline
def _false_goal_holds(may_fail: Array, bits: Array) -> bool:
    here = may_fail[0, bits[0]]  # v(s_i, False)
    for i in range(1, len(bits)):
        if here != (here & (may_fail[i, 0] | may_fail[i, 1])):
            return False
        here &= may_fail[i, bits[i]]
    return here  # Both actions lead from s_n to False, and v(False, False) = 1.
