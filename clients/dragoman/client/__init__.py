"""Clients of the Dragoman translation service. They need only grpcio and protobuf."""

from dragoman.client.asynchronous import AsyncClient
from dragoman.client.connection import Tls
from dragoman.client.queries import QueryResult
from dragoman.client.results import (
    Correction,
    Detection,
    Entry,
    Glossary,
    Hypothesis,
    Link,
    Model,
    Result,
    Section,
    Topic,
    TranslationError,
)
from dragoman.client.synchronous import Client

__all__ = [
    "AsyncClient",
    "Client",
    "Correction",
    "Detection",
    "Entry",
    "Glossary",
    "Hypothesis",
    "Link",
    "Model",
    "QueryResult",
    "Result",
    "Section",
    "Tls",
    "Topic",
    "TranslationError",
]
