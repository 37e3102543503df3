"""Does your agent learn from failure, or does it only get lucky?"""
