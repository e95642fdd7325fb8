"""Statistical translation: phrase-based and hierarchical decoding under a log-linear model."""
