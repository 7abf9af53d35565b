"""The command line, building the book, publishing results and course tooling. None of the science is here."""
