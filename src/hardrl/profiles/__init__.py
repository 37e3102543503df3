"""Which kind of hardness stops an agent: three sweeps, and one table of their verdicts."""
