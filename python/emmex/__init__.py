"""Runs programs written for Apache MXNet on Emmex."""

# `emmex enable` imports this package at every start of Python, so it imports nothing heavy.


def activate() -> None:
    """Makes `import mxnet` use Emmex, in this process and in those that it starts."""
    from emmex import activation

    activation.activate()
