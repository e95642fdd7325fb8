"""Generated from protos/dragoman/v1 by `make stubs`."""
