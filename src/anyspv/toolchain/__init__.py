"""The functions that take files in any language. Everything beneath them takes a valid Module."""
