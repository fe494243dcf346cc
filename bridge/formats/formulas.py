"""Keeping a spreadsheet from running the text of a saved cell as a formula."""

import re


def guarded(text: str) -> str:
    """With an apostrophe before what would be run."""
    return "'" + text if re.match(r"'*(?![-+]\d+(?:\.\d+)?\Z)(?:\s*[=+@-]|[\t\r])", text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and guarded(cell[1:]) == cell else cell
