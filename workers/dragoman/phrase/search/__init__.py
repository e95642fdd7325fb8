"""The searches, and the scoring that they share."""
