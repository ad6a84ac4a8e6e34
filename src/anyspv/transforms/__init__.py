"""SPIR-V to SPIR-V: `variants`, `retarget` and `link`, and the editing and analyses that they share."""
