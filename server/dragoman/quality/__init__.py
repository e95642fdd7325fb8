"""How good translations are, by references."""
