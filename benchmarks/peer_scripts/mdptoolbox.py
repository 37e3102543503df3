"""Seconds of pymdptoolbox's backward induction on a saved process, and its mean value at the first level.

Its check of the input is skipped, because that makes the matrices dense. Only `run` is timed.
"""

import json
import sys

import mdptoolbox.mdp
import mdptoolbox.util
import numpy as np
from scipy import sparse

from benchmarks.harness import best_seconds

folder, horizon = sys.argv[1], int(sys.argv[2])
transitions, rewards = sparse.load_npz(f"{folder}/transitions.npz"), np.load(f"{folder}/rewards.npy")
actions = rewards.shape[1]
mdptoolbox.util.check = lambda transitions, rewards: None
by_action = [sparse.csr_matrix(transitions[action::actions]) for action in range(actions)]
solver = mdptoolbox.mdp.FiniteHorizon(by_action, rewards, 1, horizon)
print(json.dumps([best_seconds(solver.run)[0], solver.V[:, 0].mean()]))
