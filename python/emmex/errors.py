"""The package's own error."""


class EmmexError(ImportError):
    """Emmex cannot serve the frontend. Programs for which MXNet is optional catch ImportError."""
