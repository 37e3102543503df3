import sys
from pathlib import Path

# The simulated sweeps are written once, in benchmarks/calibration.py.
sys.path.append(str(Path(__file__).parents[2]))
