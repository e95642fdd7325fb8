"""The models that Dragoman trains: how they are described, and their networks in torch."""
