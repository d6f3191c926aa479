"""Checks and times Emmex on a GPU, from a checkout or from the archive that `--pack` makes."""
