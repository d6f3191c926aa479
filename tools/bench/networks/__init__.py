"""The networks of the cases, as MXNet checkpoints."""
