"""Text in the cells of a CSV file."""


def as_text(text: str) -> str:
    """Keep a spreadsheet from taking a cell for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
