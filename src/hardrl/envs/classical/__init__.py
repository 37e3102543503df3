"""Problems with no features: the needle, Deep Sea and gridworlds."""
