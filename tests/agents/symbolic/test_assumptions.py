import pytest

from hardrl import Cnf, InputError, make_task
from hardrl.agents.symbolic import check_assumptions, check_hindsight_assumptions

LOCK = Cnf([[1, 2], [1, -2]])  # The key must be 1.


def key_is(bit):
    return lambda x: x[0] == bit


EVEN = [key_is(0), key_is(1)]


@pytest.fixture(scope="module")
def prior():
    return make_task("aggregate", 2).prior("keys")


@pytest.mark.parametrize("family", [{}, {"part": "random"}, {"cnf": [Cnf([[1]]), Cnf([[1], [2, 3]])]}])
def test_the_familys_prior_meets_theorem_3_6(family):
    prior = make_task("aggregate", 2, **family).prior("keys")
    found = check_assumptions(prior.parts, prior.factors(), prior.listed())
    assert found and list(found.witnesses) == [1, 2, 3, 4, 5]


def test_the_familys_prior_meets_theorem_4_6(prior):
    found = check_hindsight_assumptions(prior.parts, prior.factors(), prior.listed_universal())
    assert found and len(found.witnesses) == 7


@pytest.mark.parametrize(
    ("part", "factors", "number", "witness"),
    [
        (Cnf([[1, 2]]), EVEN, 2, "both values extend in part 2"),
        (Cnf([[1], [-1]]), EVEN, 2, "neither value extends in part 2"),
        (LOCK, [*EVEN, lambda x: 1], 3, "factor 2 of part 2 is 1 on both"),
        (LOCK, [*EVEN, key_is(1)], 4, "part 2 draws the key 1 with probability 0.667"),
        (LOCK, [key_is(0), lambda x: x[-1]], 5, "function 1 is 0 on (0, 0, 0) and 1 on (0, 0, 0, 1)"),
    ],
)
def test_each_miss_has_its_witness(part, factors, number, witness):
    found = check_assumptions([LOCK, part], [EVEN, factors])
    assert not found and found.missed == [number]
    assert found.witnesses[number] == witness
    assert f"MISSED, as {witness}" in str(found)


def test_a_prior_that_is_not_the_products_misses_assumption_1(prior):
    def witness(functions):
        return check_assumptions(prior.parts, prior.factors(), functions).witnesses[1]

    listed = prior.listed()
    assert witness([*listed, lambda x: 1]) == "function 4 is no product of the factors"
    assert witness(listed[1:]) == "product 0 is 1 of the 4 products, but 0 of the prior's 3 functions"
    assert witness(listed[::-1] * 2) is None


def test_index_lists_say_which_bits_a_factor_sees():
    def own_last_bit(x):
        return x[0] and x[1:] != (0,)

    def whole(x):
        return x[0] == 1 and x[3:] != (0,) and x[1:2] != (0,)

    arguments = [LOCK, LOCK], [[own_last_bit], [key_is(1)]], [whole]
    assert 1 not in check_assumptions(*arguments, index_lists=[[1, 4], [2, 3]]).missed
    assert 1 in check_assumptions(*arguments).missed


@pytest.mark.parametrize(
    ("pair", "number", "witness"),
    [
        (((0,), (1, 1)), 6, "function 0 is 1 from (0,) to (1, 1)"),
        (((), False), 7, "function 0 is 0 from () to False"),
        (((0, 0), (1,)), 5, "for the goal (1,), function 0 is 0 on (0,) and 1 on (0, 0)"),
    ],
)
def test_one_wrong_universal_value_is_found(prior, pair, number, witness):
    v, *others = prior.listed_universal()
    functions = [lambda a, b: v(a, b) ^ ((a, b) == pair), *others]
    found = check_hindsight_assumptions(prior.parts, prior.factors(), functions)
    assert (found.missed, found.witnesses[number]) == ([number], witness)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([LOCK] * 40, [EVEN] * 40), "fewer or smaller parts"),
        (([LOCK] * 2, [EVEN]), "one list of functions for each"),
        (([LOCK], [[]]), r"factors\[0\]"),
        (([LOCK] * 2, [EVEN] * 2, None, [[1, 2], [3, 4]]), "part 2 to be variable 2"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        check_assumptions(*arguments)
