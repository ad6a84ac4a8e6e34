"""SPIR-V to SPIR-V: specialise, link, retarget and trim."""
