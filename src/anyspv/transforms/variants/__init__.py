"""Specialise a module: freeze its constants, and choose among its function variants."""
