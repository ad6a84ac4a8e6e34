"""One thin module per driver: report an environment, allocate, copy, load and launch."""
