"""Algorithms 1 to 3 of Pinon, Jungers and Delvenne, line by line."""

from oracles.sat import all_solutions, satisfies

from hardrl.envs.noise import new_noise, uniform


def first_solution(formula):
    return next(iter(all_solutions(formula)), None)


def sample(mass, n, noise):
    """Definition 3.3, where `mass(prefix)` is the weight of the functions that give it 1."""
    x = ()
    for _ in range(n):
        zero, one = mass((*x, 0)), mass((*x, 1))
        x += (0 if uniform(noise) < (zero / (zero + one) if zero + one else 0.5) else 1,)
    return x


def algorithm_1(formula, weights, seed, budget):
    """The attempts, where `weights` maps each value function to its weight."""
    n, clauses, noise, left, attempts = formula.num_vars, list(formula), new_noise(seed), dict(weights), []
    while len(attempts) < budget:
        x = sample(lambda prefix: sum(weight * v(prefix) for v, weight in left.items()), n, noise)
        attempts.append(x)
        if satisfies(x, clauses):
            break
        for v in list(left):
            if v(x) or any(v(x[:i]) != max(v((*x[:i], 0)), v((*x[:i], 1))) for i in range(1, n)):
                del left[v]
    return attempts


def algorithm_2(formula, functions, seed, budget):
    """The attempts, and the functions that are left."""
    n, clauses, noise, left, attempts = formula.num_vars, list(formula), new_noise(seed), list(functions), []

    def dynamics(state, action):
        return (*state, action) if len(state) < n else satisfies(state, clauses)

    while len(attempts) < budget:
        x = sample(lambda prefix: sum(v(prefix, True) for v in left), n, noise)
        attempts.append(x)
        s = [x[:i] for i in range(n + 1)] + [satisfies(x, clauses)]
        if s[-1]:
            break
        for i in range(1, n + 1):
            for goal in [True, *s[i + 1 :]]:
                left[:] = [
                    v for v in left if v(s[i], goal) == max(v(dynamics(s[i], a), goal) for a in (0, 1))
                ]
    return attempts, left


def algorithm_3(formula):
    """The attempts, each cut off at its conflict, and the solution or None. No clause is ever dropped."""
    clauses = {frozenset(clause) for clause in formula if not any(-literal in clause for literal in clause)}
    attempts = []
    while frozenset() not in clauses:
        x, false = (), set()
        for i in range(1, formula.num_vars + 1):
            to_1, to_0 = ([c - {own} for c in clauses if own in c and c - {own} <= false] for own in (i, -i))
            if to_1 and to_0:
                clauses |= {a | b for a in to_1 for b in to_0}
                break
            x += (int(bool(to_1)),)
            false.add(-i if to_1 else i)
        attempts.append(x)
        if len(x) == formula.num_vars:
            return attempts, x
    return attempts, None
