from fixtures import both, emmex, same, stock

__all__ = ["both", "emmex", "same", "stock"]
