"""Hundreds of operators and small programs, so that no part of the frontend is slow unnoticed."""
