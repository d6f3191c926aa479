"""What ./run does. It starts on the standard library of Python 3.9 alone."""
