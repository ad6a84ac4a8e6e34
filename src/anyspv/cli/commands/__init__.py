"""One module per command. Each defines a function named `command`."""
