"""`ROWS COLUMNS`: the time of teneva's maxvol on the seeded matrix that benchmarks/spanner.py uses."""

import json
import sys

import numpy as np
from teneva import maxvol

from benchmarks.harness import best_seconds

features = np.random.default_rng(0).normal(size=tuple(map(int, sys.argv[1:])))
(seconds,) = best_seconds(lambda: maxvol(features, e=1.05, k=10**6), rounds=3)
print(json.dumps({"seconds": seconds, "largest": np.abs(maxvol(features, e=1.05, k=10**6)[1]).max()}))
