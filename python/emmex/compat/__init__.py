"""What the frontend needs of older NumPy and Python. No other code sees any of it."""
