"""A task as a gymnax environment. JAX calls back to the host for each step, where the count is kept."""
