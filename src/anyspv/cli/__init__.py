"""The anyspv command."""
