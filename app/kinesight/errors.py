"""Failures, in words for people."""


def describe(error: BaseException) -> str:
    """One line that names the cause."""
    text = str(error) or type(error).__name__
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return " ".join(text.split())
