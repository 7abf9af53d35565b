"""Do my labels matter? The budget, the verdict and the report for one user's file."""
