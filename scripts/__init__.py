"""For maintainers, and not in the wheel."""
