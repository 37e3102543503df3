"""Plan runs, execute them, and store them."""
