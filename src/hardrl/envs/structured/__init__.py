"""Problems with no linear values, whose structure still lets a learner generalise."""
