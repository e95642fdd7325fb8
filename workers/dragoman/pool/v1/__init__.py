"""Generated from protos/dragoman/pool/v1 by `make stubs`."""
