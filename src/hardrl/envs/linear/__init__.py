"""Problems with linear or low-rank structure."""
