"""What a device accepts, as plain data, and whether a module fits it."""
