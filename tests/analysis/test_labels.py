import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardrl.analysis.labels import LONGEST, short_labels

PPO = "python ppo.py --env-id {env_id} --seed {seed}"


@pytest.mark.parametrize(
    "expected",
    [
        {"random": "random", "mine.py:train,lr=0.1": "mine.py:train,lr=0.1"},
        {"some/dir/mine.py:train,noise=0.1": "train,noise=0.1"},
        {f"dir/mine.py:train,depth=3,noise={x}": f"train,noise={x}" for x in (0.1, 0.2)},
        {f"experiments/{x}/agent.py:train": f"{x}/agent.py:train" for x in ("old", "new")},
        {"experiments/agents/mine.py:random": "mine.py:random", "random": "random"},
        {f"{PPO} --lr 0.1": "ppo.py --lr 0.1", f"{PPO} --lr 0.2": "ppo.py --lr 0.2", PPO: "ppo.py"},
        {PPO: "ppo.py", "uv run python -m lab.dqn --env-id {env_id}": "lab.dqn"},
        {f"{x} {PPO}": f"ppo.py {x}" for x in ("LR=1", "LR=2")},
        {f"{PPO} --shift {x}": f"ppo.py --shift {x}" for x in (-1, -2)},
        {f"{'a very long name ' * 4}{x}": f"a very lon…me a very long name {x}" for x in "AB"},
    ],
)
def test_a_short_label_keeps_what_tells_agents_apart(expected):
    assert short_labels(list(expected)) == expected


PIECES = [
    "a",
    "train",
    "dir/",
    "mine.py",
    ":",
    ",x=1",
    ",x=2",
    " --lr 1",
    " ",
    " #2",
    "…",
    "\n",
    "\\n",
    "w" * 30,
]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=7).map("".join), max_size=8, unique=True)
)
def test_short_labels_are_unique_and_never_another_agents_label(labels):
    names = short_labels(labels)
    assert len(set(names.values())) == len(labels)
    assert all(0 < len(name) <= LONGEST and name.isprintable() for name in names.values())
    assert all(name == label or name not in labels for label, name in names.items())


def test_labels_that_differ_only_in_order_are_numbered():
    labels = ["experiments/mine.py:train,a=1,b=2", "experiments/mine.py:train,b=2,a=1"]
    assert list(short_labels(labels).values()) == ["train #1", "train #2"]
