"""The count of a run's episodes and steps, whichever way they come in."""
