"""Each theorem as an experiment, with a control that the same check must reject."""
