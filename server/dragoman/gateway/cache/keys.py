"""The key of a cached sentence, which covers the tenant and all that can change a result."""

import hashlib
import json
from typing import NamedTuple

from dragoman.gateway.routing.plan import JobSpec


class CacheKey(NamedTuple):
    """One sentence, and how it is to be translated."""

    spec: JobSpec
    sentence: str

    def digest(self) -> str:
        """Its name in Redis. As JSON, no two keys run together, and a new field is covered too."""
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()
