"""Short training scripts for other libraries. Run one as `python -m examples.NAME`."""
