"""Runs and plans as plain data, and the database that stores them."""
