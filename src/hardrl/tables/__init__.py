"""Tables of runs that were made elsewhere, as people save them."""
