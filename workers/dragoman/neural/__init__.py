"""Neural translation: our own inference over Hugging Face checkpoints."""
