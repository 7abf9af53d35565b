"""From an assignment's source to what a class is handed, and from what it hands in to a sheet of marks."""
