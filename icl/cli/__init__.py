"""The commands: executing notebooks, and building the book and the assignments."""
