"""What the engines share to run on this machine: compiled code, its cache, and the cores."""
