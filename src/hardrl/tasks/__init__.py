"""What an agent is given, and the count that is kept of what it does."""
