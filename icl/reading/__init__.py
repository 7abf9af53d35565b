"""A user's file, frame or dataset as a task: from bytes to a table, to examples, to a split."""
