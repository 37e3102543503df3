"""Each theorem as an experiment, with its predicted and measured figures."""
