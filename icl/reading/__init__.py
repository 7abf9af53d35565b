"""A user's file, frame or dataset as a task. `task.py` calls the steps: text, formats, roles, then examples."""
