"""Which optional part of the installation a missing library belongs to."""

_EXTRAS = {
    "torch": "gpu",
    "triton": "gpu",
    "duckdb": "train",
    "gensim": "train",
    "matplotlib": "train",
    "pyarrow": "train",
    "threadpoolctl": "train",
}


def how_to_install(module: str, is_training: bool = False) -> str:
    """One sentence for a command that failed to import the module. Both extras have torch."""
    library = module.partition(".")[0]
    if library not in _EXTRAS:
        return f"This needs {library}; install Dragoman again, with its dependencies."
    extra = "train" if is_training else _EXTRAS[library]
    return (
        f"This needs {library}; install Dragoman with its {extra} extra: pip install '.[{extra}]'."
    )
