"""Clients of the Dragoman translation service. They need only grpcio and protobuf."""

from dragoman.client.asynchronous import AsyncClient
from dragoman.client.results import Hypothesis, Model, Result, TranslationError
from dragoman.client.synchronous import Client

__all__ = ["AsyncClient", "Client", "Hypothesis", "Model", "Result", "TranslationError"]
