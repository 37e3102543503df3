"""Problems built on a CNF formula."""
