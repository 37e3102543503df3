"""The GRPO example, with the real TRL."""

import importlib.util
import sys
from pathlib import Path

import pytest

import hardrl

EXAMPLES = Path(__file__).parents[1] / "examples"
GROUP, BUDGET = 8, 60

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("trl"), reason="trl is not installed")


def tallied(task):
    """The example, with a tally of what TRL hands to the reward function that owes nothing to the counter."""
    spec = importlib.util.spec_from_file_location("grpo", EXAMPLES / "grpo.py")
    spec.loader.exec_module(example := importlib.util.module_from_spec(spec))
    batches = []

    class Trainer(example.GRPOTrainer):
        def _calculate_rewards(self, inputs, prompts, completions, *others):
            batches.append(completions)
            return super()._calculate_rewards(inputs, prompts, completions, *others)

    example.GRPOTrainer = Trainer
    try:
        example.train(task, feedback="pass", group=GROUP)
    finally:
        answers = [answer.split() for batch in batches for answer in batch]
        malformed = sum(len(words) != task.horizon or not set(words) <= {"0", "1"} for words in answers)
        task.record(handed=len(answers), malformed=malformed)
        hub = sys.modules["huggingface_hub.constants"]
        task.record(offline=hub.HF_HUB_OFFLINE and hub.HF_HUB_DISABLE_TELEMETRY)


@pytest.mark.slow
def test_each_completion_is_an_episode_until_the_stop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.delenv(name, raising=False)
    runs = hardrl.sweep("aggregate", [tallied], sizes=[3, 24], seeds=1, budget=BUDGET, jobs=1).runs
    easy, hard = runs.sort_values("size").itertuples()
    assert (easy.status, hard.status) == ("solved", "budget")
    assert easy.episodes == easy.handed
    # The batch that the budget cannot pay for is refused whole.
    assert hard.episodes == hard.handed - GROUP == BUDGET // GROUP * GROUP
    assert easy.malformed == hard.malformed == 0
    assert easy.tokens == easy.steps + easy.episodes  # A token for each digit, and one for the prompt.
    assert easy.offline and hard.offline  # A worker that loaded the hub ahead would miss these settings.
    assert not list(tmp_path.iterdir())
