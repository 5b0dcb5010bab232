"""Hydra configs. A package, so that an installed fsldep finds them as `fsldep.conf`."""
