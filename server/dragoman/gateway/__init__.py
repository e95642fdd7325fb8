"""The gateway: gRPC handlers, routing, the cache, limits and metrics."""
