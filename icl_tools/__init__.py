"""The machinery around `icl`: the commands, the book, `icl check` and the coursework."""
