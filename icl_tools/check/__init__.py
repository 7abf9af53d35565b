"""Do my labels matter? `command.py` calls the steps: budget, intervals, verdict, and the report as text and page."""
