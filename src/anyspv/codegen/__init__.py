"""The kernel IR, its analyses, and the writers for each kind of device."""
