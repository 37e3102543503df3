"""Finite-horizon backward induction on a sparse Markov decision process."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from hardrl import limits
from hardrl.compiling import kernel
from hardrl.envs.dynamics import Array
from hardrl.envs.prefetch import prefetch
from hardrl.errors import InputError

type Matrix = ArrayLike | sparse.sparray | sparse.spmatrix

_ROUNDING = 1e-6  # single precision passes
_AHEAD, _ODDS_A_LINE = np.uint64(256), np.uint64(8)  # entries of the matrix


@dataclass(frozen=True)
class Plan:
    """The solution of a decision process with S states, A actions and horizon H.

    Attributes:
        values: V* [H + 1, S]. The last level is 0.
        policy: The lowest optimal action, int32 [H, S].
        transitions: The process's transitions, as a sparse matrix [S·A, S].
        rewards: Its rewards, [S, A].
    """

    values: Array
    policy: Array
    transitions: sparse.csr_array
    rewards: Array

    def q_values(self) -> Array:
        """Compute the optimal value of every action.

        Returns:
            Q* [H, S, A].
        """
        limits.check_bytes("the table of Q*", len(self.policy) * self.rewards.nbytes)
        q = np.empty((len(self.policy), *self.rewards.shape))
        for level, later in enumerate(self.values[1:]):
            q[level] = self.rewards + (self.transitions @ later).reshape(self.rewards.shape)
        return q


def backward_induction(transitions: Matrix, rewards: ArrayLike, horizon: int) -> Plan:
    """Solve a finite-horizon decision process: V_h(s) = max_a [r(s, a) + Σ P(s′ | s, a) V_{h+1}(s′)].

    Args:
        transitions: A sparse or dense matrix [S·A, S] whose row s·A + a is the distribution of the next
            state. What a row lacks to sum to 1 is the probability that the episode ends there.
        rewards: The mean rewards, [S, A].
        horizon: The number of steps H, after which every value is 0.

    Returns:
        A `Plan` with the optimal values and policy.

    Raises:
        InputError: The shapes do not match, a row holds no probabilities, or the plan would pass 4 GiB.
    """
    horizon = limits.whole_number("horizon", horizon)
    matrix, table = _checked(transitions, rewards)
    count = len(table)
    limits.check_bytes(f"a plan for {count:,} states and {horizon:,} levels", 12 * count * horizon)
    values, policy = np.zeros((horizon + 1, count)), np.empty((horizon, count), np.int32)
    # Unsigned indices spare Numba's test for negative ones.
    offsets = matrix.indptr.astype(np.uint64)
    successors = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    for h in reversed(range(horizon)):
        _back_up(offsets, successors, matrix.data, table, values[h + 1], values[h], policy[h])
    return Plan(values, policy, matrix, table)


@kernel
def _back_up(
    offsets: Array, successors: Array, odds: Array, rewards: Array, later: Array, values: Array, policy: Array
) -> None:
    row, entry, one = np.uint64(0), np.uint64(0), np.uint64(1)
    for state in range(len(rewards)):
        best, choice = -np.inf, 0
        for action in range(rewards.shape[1]):
            row += one
            q, end = rewards[state, action], offsets[row]
            # Most of the time goes on scattered reads of `later`, so the matrix should not evict it.
            prefetch(odds, entry + _AHEAD)
            prefetch(odds, entry + _AHEAD + _ODDS_A_LINE)
            prefetch(successors, entry + _AHEAD)
            while entry + one < end:  # LLVM would unroll a range further, which slows rows this short.
                q += odds[entry] * later[successors[entry]]
                q += odds[entry + one] * later[successors[entry + one]]
                entry += one + one
            if entry < end:
                q += odds[entry] * later[successors[entry]]
                entry += one
            choice = action if q > best else choice
            best = max(best, q)
        values[state], policy[state] = best, choice


def _checked(transitions: Matrix, rewards: ArrayLike) -> tuple[sparse.csr_array, Array]:
    try:
        matrix = sparse.csr_array(transitions, dtype=np.float64)
        matrix.check_format(full_check=True)
        table = np.ascontiguousarray(rewards, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"transitions and rewards must each be one matrix of numbers: {error}") from None
    if table.ndim != 2 or table.size == 0 or not np.isfinite(table).all():
        raise InputError(f"rewards must be finite numbers [states, actions]; their shape is {table.shape}")
    if matrix.shape != (table.size, len(table)):
        raise InputError(
            f"transitions must have a row for each state and action, {(table.size, len(table))}, "
            f"not the shape {matrix.shape}"
        )
    if not (matrix.data.min(initial=0) >= 0 and (matrix @ np.ones(len(table))).max() <= 1 + _ROUNDING):
        raise InputError("each row of transitions must hold probabilities that sum to at most 1")
    return matrix, table
