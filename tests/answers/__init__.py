"""What students might write, for each graded function of each assignment.

WRONG has, for each question, edits of the solution: the text, its replacement, and words of the message that must
follow. RIGHT has bodies for the function in other styles.
"""
