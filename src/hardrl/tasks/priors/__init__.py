"""Priors: what a family declares about its instances beyond what an episode shows, as the sources do."""
