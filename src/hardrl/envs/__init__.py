"""The problems, one a file, and the Gymnasium shells that they share."""
