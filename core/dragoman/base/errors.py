"""Errors for operators: what they can get wrong, and what they may see of the rest."""

import traceback


class SetupError(Exception):
    """A mistake that an operator can mend, with one sentence that names its cause and cure."""


def without_text(error: BaseException) -> str:
    """An unexpected error for the log: its type and place. Its message may quote a user's text."""
    return "".join([type(error).__name__, " at\n", *traceback.format_tb(error.__traceback__)])
