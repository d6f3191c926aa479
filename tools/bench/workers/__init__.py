"""One program for each framework, which runs a job in that framework's own environment."""
