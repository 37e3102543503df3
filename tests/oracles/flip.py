"""The flip problem by its definition, in fractions, with backward induction for its values.

A state is (level, w, mid), where w is a tuple of −1 and +1.
"""

from fractions import Fraction
from functools import cache
from itertools import combinations, product
from math import prod

import numpy as np

# Its only solution is (+, +, −, +).
F = [[1, 2, 3], [-1, 2, 3], [-1, 3, 4], [1, 2, -3], [-1, 2, -3], [-3, -3, -3], [1, 1, 1]]


def distance(w, u):
    return sum(a != b for a, b in zip(w, u, strict=True))


def first_falsified(clauses, w):
    return next((c for c, clause in enumerate(clauses) if all(x * w[abs(x) - 1] < 0 for x in clause)), -1)


class LiteralFlip:
    def __init__(self, clauses, num_vars, moves, degree, flips, solution, start=None):
        self.clauses, self.v, self.moves, self.degree, self.flips = clauses, num_vars, moves, degree, flips
        self.solution = solution
        self.start = (0, tuple(start or [-1] * num_vars), False)
        self.num_actions = {"any": num_vars, "clause": max(3, *map(len, clauses)), "binary": 2}[moves]
        self.cube = list(product((-1, 1), repeat=num_vars))
        self.value = cache(self.value)

    def solves(self, w):
        return first_falsified(self.clauses, w) == -1

    def is_terminal(self, state):
        return state != self.start and (state[0] == self.flips or self.solves(state[1]))

    def states(self):
        """Every state, reachable or not, but for solutions at level 0 other than the start."""
        levels = range(self.flips + 1)
        ordinary = [(level, w, False) for level in levels for w in self.cube]
        ordinary = [s for s in ordinary if s[0] or s == self.start or not self.solves(s[1])]
        choosing = [(level, w, True) for level in levels[:-1] for w in self.cube if not self.solves(w)]
        return ordinary + choosing * (self.moves == "binary")

    def offered(self, w):
        clause = [abs(x) - 1 for x in self.clauses[first_falsified(self.clauses, w)]]
        return clause + clause[-1:] * (max(3, self.num_actions) - len(clause))

    def move(self, state, action):
        level, w, mid = state
        if self.solves(w):
            return level + 1, w, False
        if self.moves == "binary" and not mid:
            if action == 0:
                return level, w, True
            action = 2
        variable = action if self.moves == "any" else self.offered(w)[action]
        return level + 1, tuple(-x if i == variable else x for i, x in enumerate(w)), False

    def g(self, level, w, u):
        return (1 - Fraction(level + distance(w, u), self.flips + self.v)) ** self.degree

    def mean_reward(self, state, action):
        level, w, _ = successor = self.move(state, action)
        if not self.is_terminal(successor) or self.solution is None:
            return 0
        if self.degree is None:
            return int(self.solves(w))
        return self.g(0 if self.solves(state[1]) else level, w, self.solution)

    def q(self, state):
        if self.is_terminal(state):
            return [0] * self.num_actions
        return [self.mean_reward(state, a) + self.value(self.move(state, a)) for a in range(self.num_actions)]

    def value(self, state):
        return max(self.q(state))

    def value_if(self, state, u):
        """The closed form with u in the place of the solution, whether or not the state is terminal."""
        level, w, mid = state
        if not mid:
            return self.g(level, w, u)
        return max(self.value_if(self.move(state, action), u) for action in (0, 1))

    def sets(self):
        sizes = range(self.degree + 1 + (self.moves == "binary"))
        return [subset for size in sizes for subset in combinations(range(self.v), size)]

    def theta(self, u):
        return [prod(u[i] for i in subset) for subset in self.sets()]

    def fourier(self, states):
        """p [B, d]: the Fourier coefficients of `value_if` as a function of u."""
        values = np.array([[self.value_if(state, u) for u in self.cube] for state in states], float)
        return values @ np.array([self.theta(u) for u in self.cube]) / len(self.cube)

    def expected(self, at_end, combine):
        """The mean of `at_end(last state)`, where `combine` picks among or averages over the actions."""

        @cache
        def onward(state):
            if self.is_terminal(state):
                return Fraction(at_end(state))
            return combine([onward(self.move(state, action)) for action in range(self.num_actions)])

        return onward(self.start)

    def observation(self, state):
        level, w, mid = state
        digits = [level >> k & 1 for k in range(self.flips.bit_length())]
        return np.array([*w, *[mid] * (self.moves == "binary"), *digits], np.int8)


def literal_twin(problem):
    """The oracle with the settings of a problem."""

    def signs(values):
        return None if values is None else tuple(1 if value else -1 for value in values)

    formula, solution, start = problem.formula, signs(problem.solution), signs(problem.start_assignment)
    return LiteralFlip(
        list(formula), formula.num_vars, problem.moves, problem.degree, problem.flips, solution, start
    )
