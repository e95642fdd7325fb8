"""The error for anything that an operator can get wrong."""


class SetupError(Exception):
    """Its message is one sentence that names the cause and the cure, to show without a trace."""
