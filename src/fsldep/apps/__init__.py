"""Hydra wiring and the command line."""
