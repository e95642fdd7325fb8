"""Word alignment: IBM Model 1, then an HMM, trained in both directions to agree."""
